#pragma once

#include <memory>
#include <span>
#include <vector>

#include "topology/graph/fabric.h"

namespace podsim {

// The chips, switches and ICI links of one slice, for searches.
class SliceGraph {
 public:
  static constexpr int kUnreachable = -1;

  explicit SliceGraph(const Fabric& fabric);
  ~SliceGraph();

  // Hops to every node. `dead` is empty, or has a flag for each link of the slice.
  std::vector<int> hops_from(Node source, std::span<const char> dead = {}) const;

 private:
  struct Boost;
  std::unique_ptr<Boost> boost_;
};

}  // namespace podsim
