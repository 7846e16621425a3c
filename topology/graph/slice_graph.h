#pragma once

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "topology/graph/fabric.h"

namespace podsim {

// The chips, switches and ICI links of one slice, or any other graph, for searches.
class SliceGraph {
 public:
  static constexpr int kUnreachable = -1;

  explicit SliceGraph(const Fabric& fabric);

  // The links must be in the order of the nodes that they leave.
  SliceGraph(int nodes, const std::vector<std::pair<Node, Node>>& links);
  ~SliceGraph();

  // Hops to every node. `dead` is empty, or has a flag for each link of the slice.
  std::vector<int> hops_from(Node source, std::span<const char> dead = {}) const;

  // For every other node that can be reached, the last link of its cheapest path. A dead link costs infinity.
  std::vector<int> cheapest_paths_from(Node source, std::span<const double> link_costs) const;

 private:
  struct Boost;
  std::unique_ptr<Boost> boost_;
};

// The most bytes a second that can flow from the flagged chips to the others, through any switches.
double bandwidth_across(const Fabric& fabric, const std::vector<bool>& is_source);

}  // namespace podsim
