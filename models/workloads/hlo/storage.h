#pragma once

#include <vector>

#include "models/workloads/hlo/graph.h"

namespace podsim::hlo {

// For each node, the node whose buffer holds its value. Updates work in place, a loop's variable stays in one buffer
// from before the loop until after it, and results take the place of donated arguments.
std::vector<NodeId> assign_storage(const Graph& graph);

}  // namespace podsim::hlo
