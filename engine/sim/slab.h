#pragma once

#include <array>
#include <memory>
#include <vector>

#include "engine/base/ids.h"

namespace podsim {

// Objects addressed by small ids. A released slot is reused as it was left, so its vectors keep their memory.
// It grows by blocks, so objects never move and growing needs no room for a copy.
template <typename Key, typename T>
class Slab {
 public:
  Key acquire() {
    if (free_.empty()) {
      if (size_ % kBlock == 0) blocks_.push_back(std::make_unique<Block>());
      return Key(size_++);
    }
    const Key id = free_.back();
    free_.pop_back();
    return id;
  }
  void release(Key id) { free_.push_back(id); }

  T& operator[](Key id) { return (*blocks_[index(id) / kBlock])[index(id) % kBlock]; }
  const T& operator[](Key id) const { return (*blocks_[index(id) / kBlock])[index(id) % kBlock]; }

  // Every id that was ever acquired is below it.
  Key end_id() const { return Key(size_); }
  int in_use() const { return static_cast<int>(size_ - free_.size()); }

 private:
  static constexpr std::size_t kBlock = 64;
  using Block = std::array<T, kBlock>;

  static std::size_t index(Key id) { return static_cast<unsigned>(static_cast<int>(id)); }

  std::vector<std::unique_ptr<Block>> blocks_;
  std::size_t size_ = 0;
  std::vector<Key> free_;
};

}  // namespace podsim
