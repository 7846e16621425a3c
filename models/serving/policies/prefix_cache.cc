#include "models/serving/policies/prefix_cache.h"

namespace podsim::serving {

const PrefixCache::Block& PrefixCache::find(Key key) const {
  static const Block empty;
  const auto entry = blocks_.find(key);
  return entry == blocks_.end() ? empty : entry->second;
}

void PrefixCache::acquire(Key key) {
  const auto [entry, is_new] = blocks_.try_emplace(key);
  Block& block = entry->second;
  if (block.users++ > 0) return;
  bytes_in_use_ += block.bytes;
  if (is_new) return;
  bytes_unused_ -= block.bytes;
  unused_.erase(block.place);
}

void PrefixCache::release(Key key) {
  Block& block = blocks_.at(key);
  if (--block.users > 0) return;
  bytes_in_use_ -= block.bytes;
  bytes_unused_ += block.bytes;
  block.place = unused_.insert(unused_.end(), key);
}

void PrefixCache::fill(Key key, int end, std::int64_t bytes) {
  Block& block = blocks_.at(key);
  if (end <= block.end) return;
  bytes_in_use_ += bytes - block.bytes;
  block.end = end;
  block.bytes = bytes;
}

void PrefixCache::keep(Key key, const Block& block) {
  acquire(key);
  fill(key, block.end, block.bytes);
  release(key);
}

void PrefixCache::shrink_unused_to(std::int64_t bytes) {
  for (; bytes_unused_ > bytes && !unused_.empty(); unused_.pop_front())
    bytes_unused_ -= blocks_.extract(unused_.front()).mapped().bytes;
}

}  // namespace podsim::serving
