#pragma once

#include <cstdint>
#include <list>
#include <unordered_map>

namespace podsim::serving {

// The blocks of prefixes that one memory holds. One that no sequence uses stays until its room is needed, and then the
// least recently used goes first.
class PrefixCache {
 public:
  using Key = std::uint64_t;

  struct Block {
    int end = 0;  // The token up to which it is filled.
    std::int64_t bytes = 0;
    int users = 0;
    std::list<Key>::iterator place;  // Among the unused.
  };

  // Returns an empty block if the key is not cached.
  const Block& find(Key key) const;

  // Adds the block if it is new.
  void acquire(Key key);
  void release(Key key);

  // Extends a block that is in use. A block never shrinks.
  void fill(Key key, int end, std::int64_t bytes);

  // Adds a copy of a block, or marks the one that it has as just used.
  void keep(Key key, const Block& block);

  // Evicts unused blocks until they take no more than this.
  void shrink_unused_to(std::int64_t bytes);

  std::int64_t bytes_in_use() const { return bytes_in_use_; }
  std::int64_t bytes_unused() const { return bytes_unused_; }

 private:
  std::unordered_map<Key, Block> blocks_;
  std::list<Key> unused_;  // The least recently used is first.
  std::int64_t bytes_in_use_ = 0;
  std::int64_t bytes_unused_ = 0;
};

}  // namespace podsim::serving
