#pragma once

#include <vector>

namespace podsim {

// Objects addressed by small integers. A released slot is reused as it was left, so its vectors keep their memory.
template <typename T>
class Slab {
 public:
  int acquire() {
    if (free_.empty()) {
      items_.emplace_back();
      return size() - 1;
    }
    const int id = free_.back();
    free_.pop_back();
    return id;
  }
  void release(int id) { free_.push_back(id); }

  T& operator[](int id) { return items_[id]; }
  const T& operator[](int id) const { return items_[id]; }

  // Slots ever used; ids are below it.
  int size() const { return static_cast<int>(items_.size()); }
  int in_use() const { return static_cast<int>(items_.size() - free_.size()); }

 private:
  std::vector<T> items_;
  std::vector<int> free_;
};

}  // namespace podsim
