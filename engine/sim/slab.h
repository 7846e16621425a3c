#pragma once

#include <vector>

#include "engine/base/ids.h"

namespace podsim {

// Objects addressed by small ids. A released slot is reused as it was left, so its vectors keep their memory.
template <typename Key, typename T>
class Slab {
 public:
  Key acquire() {
    if (free_.empty()) return items_.add({});
    const Key id = free_.back();
    free_.pop_back();
    return id;
  }
  void release(Key id) { free_.push_back(id); }

  T& operator[](Key id) { return items_[id]; }
  const T& operator[](Key id) const { return items_[id]; }

  // Every id that was ever acquired is below it.
  Key end_id() const { return items_.end_id(); }
  int in_use() const { return static_cast<int>(items_.size() - free_.size()); }

 private:
  IdVector<Key, T> items_;
  std::vector<Key> free_;
};

}  // namespace podsim
