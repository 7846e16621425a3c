#include "models/serving/policies/kv_pool.h"

#include <algorithm>
#include <ranges>

#include "engine/base/check.h"

namespace podsim::serving {

// Only whole pages are shared.
int KvPool::shareable_tokens(const Request& request, int tokens) const {
  return shares_prefixes_ ? request.shareable(tokens) / limits_.page_tokens * limits_.page_tokens : 0;
}

std::int64_t KvPool::bytes_between(int begin, int end) const {
  return begin < end ? limits_.cache_size.of(end) - limits_.cache_size.of(begin) : 0;
}

// The last token is always computed, since it gives the next logits.
int KvPool::cached_tokens(const Request& request, int known) const {
  const int most = shareable_tokens(request, known - 1);
  int tokens = 0;
  while (tokens < most) {
    const PrefixBlock block = request.block_of(tokens);
    tokens = std::clamp(std::max(prefixes_.find(block.key).end, on_host_.find(block.key).end), tokens, block.end);
    if (tokens < block.end) break;
  }
  return shareable_tokens(request, std::min(tokens, most));
}

bool KvPool::admit(const Request& request, int known, int tokens, Lease& lease) {
  const int cached = cached_tokens(request, known);
  std::int64_t needed = limits_.cache_size.of(limits_.in_whole_pages(tokens));
  std::int64_t loaded = 0;
  for (int token = 0; token < cached;) {
    const PrefixBlock block = request.block_of(token);
    const PrefixCache::Block& held = prefixes_.find(block.key);
    token = std::min(block.end, cached);
    needed += (held.users > 0 ? 0 : held.bytes) - bytes_between(block.begin, std::min(held.end, token));
    loaded += bytes_between(std::max(block.begin, held.end), token);
  }
  if (leases_ > 0 && bytes_in_use() + needed > limits_.cache_bytes) return false;
  ++leases_;
  lease = {.tokens = cached, .loaded_bytes = loaded};
  private_bytes_ += limits_.cache_size.of(cached);
  share(request, cached, lease);
  extend(lease, limits_.in_whole_pages(tokens));
  return true;
}

bool KvPool::add_pages(Lease& lease, int tokens) {
  const int paged = limits_.in_whole_pages(tokens);
  if (leases_ > 1 && bytes_in_use() + bytes_between(lease.tokens, paged) > limits_.cache_bytes) return false;
  extend(lease, paged);
  return true;
}

void KvPool::extend(Lease& lease, int tokens) {
  private_bytes_ += bytes_between(lease.tokens, tokens);
  lease.tokens = tokens;
  peak_bytes_ = std::max(peak_bytes_, bytes_in_use());
  prefixes_.shrink_unused_to(limits_.cache_bytes - bytes_in_use());
}

void KvPool::share(const Request& request, int computed, Lease& lease) {
  for (const int most = shareable_tokens(request, std::min(computed, lease.tokens)); lease.shared_tokens < most;) {
    const PrefixBlock block = request.block_of(lease.shared_tokens);
    if (block.begin == lease.shared_tokens) prefixes_.acquire(lease.blocks.emplace_back(block.key));
    const int end = std::min(block.end, most);
    prefixes_.fill(block.key, end, bytes_between(block.begin, end));
    private_bytes_ -= bytes_between(lease.shared_tokens, end);
    lease.shared_tokens = end;
  }
}

// The end of a prefix is released first, so that it is evicted first. As in vLLM, the host gets a copy of every page,
// and not only of those that HBM evicts.
void KvPool::release(Lease& lease) {
  if (lease.tokens == 0) return;
  private_bytes_ -= bytes_between(lease.shared_tokens, lease.tokens);
  for (const PrefixCache::Key key : lease.blocks | std::views::reverse) {
    if (limits_.host_cache_bytes > 0) on_host_.keep(key, prefixes_.find(key));
    prefixes_.release(key);
  }
  on_host_.shrink_unused_to(limits_.host_cache_bytes);
  host_peak_bytes_ = std::max(host_peak_bytes_, on_host_.bytes_unused());
  lease = {};
  check_invariant(--leases_ > 0 || bytes_in_use() == 0, "a cache that no sequence uses holds no pages");
}

void KvPool::forget_prefixes() {
  prefixes_.shrink_unused_to(-1);
  on_host_.shrink_unused_to(-1);
}

}  // namespace podsim::serving
