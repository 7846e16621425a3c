#pragma once

#include <vector>

#include "topology/graph/fabric.h"

namespace podsim {

struct LinkLoad {
  LinkId link;
  double bytes;
};

// Adds up bytes by link, in time that depends only on the links touched.
class LoadSum {
 public:
  explicit LoadSum(int links) : bytes_(links) {}

  void add(LinkId link, double bytes) {
    if (bytes <= 0) return;
    if (bytes_[link] == 0) touched_.push_back(link);
    bytes_[link] += bytes;
  }

  std::size_t size() const { return touched_.size(); }

  // Returns the sums, and starts afresh.
  std::vector<LinkLoad> take() {
    std::vector<LinkLoad> loads;
    loads.reserve(touched_.size());
    drain([&](LinkId link, double bytes) { loads.push_back({link, bytes}); });
    return loads;
  }

  template <typename Visit>
  void drain(Visit visit) {
    for (const LinkId link : touched_) {
      visit(link, bytes_[link]);
      bytes_[link] = 0;
    }
    touched_.clear();
  }

 private:
  std::vector<double> bytes_;
  std::vector<LinkId> touched_;
};

}  // namespace podsim
