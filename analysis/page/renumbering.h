#pragma once

#include <unordered_map>
#include <vector>

namespace podsim {

// Numbers what it is given, in order of first sight, so that a page holds only what it draws.
class Renumbering {
 public:
  int operator()(int id) {
    const auto [entry, is_new] = index_of_.try_emplace(id, ids_.size());
    if (is_new) ids_.push_back(id);
    return entry->second;
  }
  bool has(int id) const { return index_of_.contains(id); }
  const std::vector<int>& ids() const { return ids_; }

 private:
  std::unordered_map<int, int> index_of_;
  std::vector<int> ids_;
};

}  // namespace podsim
