#pragma once

#include "models/compiler/tasks.h"

namespace podsim::compiler {

// For each node, the node whose buffer holds its value. Updates work in place, a loop's variable stays in one buffer
// from before the loop until after it, and results take the place of donated arguments.
IdVector<NodeId, NodeId> assign_storage(const Graph& graph);

// A buffer is held from before the task at `first` in a schedule's order until after the one at `last`.
struct Lifetime {
  NodeId buffer;
  std::size_t first;
  std::size_t last;
};

// The lifetimes of the buffers that the region allocates. An asynchronous op holds its buffers until some op has waited
// for it.
std::vector<Lifetime> find_lifetimes(const Graph& graph, const IdVector<NodeId, NodeId>& home, RegionId region,
                                     const Schedule& schedule);

}  // namespace podsim::compiler
