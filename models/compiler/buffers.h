#pragma once

#include "models/compiler/graph.h"

namespace podsim::compiler {

// For each node, the node whose buffer holds its value. Updates work in place, a loop's variable stays in one buffer
// from before the loop until after it, and results take the place of donated arguments.
IdVector<NodeId, NodeId> assign_storage(const Graph& graph);

}  // namespace podsim::compiler
