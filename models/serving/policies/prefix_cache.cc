#include "models/serving/policies/prefix_cache.h"

namespace podsim::serving {

void PrefixCache::acquire(Key key, std::int64_t bytes) {
  const auto [entry, is_new] = blocks_.try_emplace(key, Block{bytes});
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

void PrefixCache::shrink_unused_to(std::int64_t bytes) {
  for (; bytes_unused_ > bytes && !unused_.empty(); unused_.pop_front()) {
    bytes_unused_ -= blocks_.at(unused_.front()).bytes;
    blocks_.erase(unused_.front());
  }
}

}  // namespace podsim::serving
