#include "models/serving/policies/kv_pool.h"

#include <algorithm>

#include "engine/base/check.h"
#include "engine/base/hash.h"

namespace podsim::serving {

// Only whole pages are shared, and a prompt's last token is always computed, since it gives the first logits.
int KvPool::shareable_tokens(const Request& request) const {
  if (!shares_prefixes_) return 0;
  return std::min(request.prefix_tokens, request.input_tokens - 1) / limits_.page_tokens * limits_.page_tokens;
}

KvPool::Block KvPool::block_at(const Request& request, int begin) const {
  const std::size_t index = std::min<std::size_t>(begin / kPrefixBlockTokens, request.prefix_ids.size() - 1);
  const int end = std::min(begin + kPrefixBlockTokens, shareable_tokens(request));
  return {mix(request.prefix_ids[index], end), end, limits_.cache_size.of(end) - limits_.cache_size.of(begin)};
}

int KvPool::in_whole_pages(int tokens) const {
  return (tokens + limits_.page_tokens - 1) / limits_.page_tokens * limits_.page_tokens;
}

int KvPool::cached_tokens(const Request& request) const {
  int tokens = 0;
  while (tokens < shareable_tokens(request)) {
    const Block block = block_at(request, tokens);
    if (!prefixes_.has(block.key)) break;
    tokens = block.end;
  }
  return tokens;
}

bool KvPool::admit(const Request& request, int tokens, Lease& lease) {
  const int cached = cached_tokens(request);
  std::int64_t needed = limits_.cache_size.of(in_whole_pages(tokens));
  for (int begin = 0; begin < cached; begin += kPrefixBlockTokens) {
    if (const Block block = block_at(request, begin); prefixes_.is_in_use(block.key)) needed -= block.bytes;
  }
  if (leases_ > 0 && bytes_in_use() + needed > limits_.cache_bytes) return false;
  ++leases_;
  lease = {.tokens = cached};
  private_bytes_ += limits_.cache_size.of(cached);
  share(request, cached, lease);
  extend(lease, in_whole_pages(tokens));
  return true;
}

bool KvPool::add_pages(Lease& lease, int tokens) {
  const int paged = in_whole_pages(tokens);
  const std::int64_t needed = limits_.cache_size.of(paged) - limits_.cache_size.of(lease.tokens);
  if (leases_ > 1 && bytes_in_use() + needed > limits_.cache_bytes) return false;
  extend(lease, paged);
  return true;
}

void KvPool::extend(Lease& lease, int tokens) {
  private_bytes_ += limits_.cache_size.of(tokens) - limits_.cache_size.of(lease.tokens);
  lease.tokens = tokens;
  peak_bytes_ = std::max(peak_bytes_, bytes_in_use());
  prefixes_.shrink_unused_to(limits_.cache_bytes - bytes_in_use());
}

void KvPool::share(const Request& request, int computed, Lease& lease) {
  while (lease.shared_tokens < shareable_tokens(request)) {
    const Block block = block_at(request, lease.shared_tokens);
    if (block.end > computed) break;
    prefixes_.acquire(block.key, block.bytes);
    private_bytes_ -= block.bytes;
    lease.shared_tokens = block.end;
  }
}

// The end of a prefix is released first, so that it is evicted first.
void KvPool::release(const Request& request, Lease& lease) {
  if (lease.tokens == 0) return;
  private_bytes_ -= limits_.cache_size.of(lease.tokens) - limits_.cache_size.of(lease.shared_tokens);
  for (int block = (lease.shared_tokens + kPrefixBlockTokens - 1) / kPrefixBlockTokens; block-- > 0;)
    prefixes_.release(block_at(request, block * kPrefixBlockTokens).key);
  lease = {};
  check_invariant(--leases_ > 0 || bytes_in_use() == 0, "a cache that no sequence uses holds no pages");
}

}  // namespace podsim::serving
