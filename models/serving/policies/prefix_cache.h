#pragma once

#include <cstdint>
#include <list>
#include <unordered_map>

namespace podsim::serving {

// The blocks of prefixes that a rank holds. One that no sequence uses stays until its room is needed, and then the
// least recently used goes first.
class PrefixCache {
 public:
  using Key = std::uint64_t;

  bool has(Key key) const { return blocks_.contains(key); }
  bool is_in_use(Key key) const { return blocks_.at(key).users > 0; }

  // Adds the block if it is new.
  void acquire(Key key, std::int64_t bytes);
  void release(Key key);

  // Evicts unused blocks until they take no more than this.
  void shrink_unused_to(std::int64_t bytes);

  std::int64_t bytes_in_use() const { return bytes_in_use_; }

 private:
  struct Block {
    std::int64_t bytes;
    int users = 0;
    std::list<Key>::iterator place;  // Among the unused.
  };

  std::unordered_map<Key, Block> blocks_;
  std::list<Key> unused_;  // The least recently used is first.
  std::int64_t bytes_in_use_ = 0;
  std::int64_t bytes_unused_ = 0;
};

}  // namespace podsim::serving
