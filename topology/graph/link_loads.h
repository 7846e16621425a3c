#pragma once

#include <vector>

#include "topology/graph/fabric.h"

namespace podsim {

struct LinkLoad {
  LinkId link;
  double bytes;

  bool operator==(const LinkLoad&) const = default;
};

// Adds up positive amounts by id, in time that depends only on the ids touched.
template <typename Key>
class SparseSum {
 public:
  explicit SparseSum(int ids) : sums_(ids) {}

  void add(Key id, double amount) {
    if (amount <= 0) return;
    if (sums_[id] == 0) touched_.push_back(id);
    sums_[id] += amount;
  }

  std::size_t size() const { return touched_.size(); }

  // Visits the sums, and starts afresh.
  template <typename Visit>
  void drain(Visit visit) {
    for (const Key id : touched_) {
      visit(id, sums_[id]);
      sums_[id] = 0;
    }
    touched_.clear();
  }

 private:
  IdVector<Key, double> sums_;
  std::vector<Key> touched_;
};

using LoadSum = SparseSum<LinkId>;

inline std::vector<LinkLoad> take_loads(LoadSum& sum) {
  std::vector<LinkLoad> loads;
  loads.reserve(sum.size());
  sum.drain([&](LinkId link, double bytes) { loads.push_back({link, bytes}); });
  return loads;
}

}  // namespace podsim
