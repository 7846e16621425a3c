// Where a loop casts its slice of a stack of weights to 16 bits and then gathers it, the whole stack is cast before the
// loop, and that copy is held until its last loop has run. XProf's sample profile of a MaxText step on v5p holds such a
// copy of each stack at its peak.

#include <map>

#include "models/compiler/passes/passes.h"
#include "models/compiler/rewriting.h"

namespace podsim::compiler {
namespace {

// The argument that an array is merely a part of.
std::optional<NodeId> argument_behind(const Graph& graph, NodeId id) {
  const Node& node = graph.nodes[id];
  if (node.kind == Kind::kArgument && node.space == MemorySpace::kHbm) return id;
  const bool moves = node.kind == Kind::kSlice || (node.kind == Kind::kLight && node.inputs.size() == 1);
  if (!moves || node.is_gathered || node.work.vector_ops > 0) return std::nullopt;
  return argument_behind(graph, node.inputs.front());
}

Node cast_of_stack(const Node& cast, const Node& stack, NodeId id) {
  Node whole{.operation = Operation::kCast,
             .inputs = {id},
             .shape = cast.shape,
             .holds = stack.holds,
             .is_stored = true,
             .description = cast.description};
  whole.shape.dimensions = stack.shape.dimensions;
  if (stack.footprint > 1) whole.shape.dimensions.insert(whole.shape.dimensions.begin(), stack.footprint);
  whole.work = cast.work.times(whole.count() / cast.count());
  return whole;
}

}  // namespace

void hoist_casts(Graph& graph) {
  const NodeId end = graph.nodes.end_id();
  std::map<NodeId, NodeId> hoisted;  // By argument.
  for (NodeId gather; gather < end; ++gather) {
    if (!graph.nodes[gather].is(Collective::ALL_GATHER) || graph.nodes[gather].inputs.size() != 1) continue;
    const NodeId id = graph.nodes[gather].inputs.front();
    const Node cast = graph.nodes[id];
    if (cast.operation != Operation::kCast || cast.region == kEntry || cast.shape.width != 2 || cast.count() == 0)
      continue;
    const auto stack = argument_behind(graph, cast.inputs.front());
    if (!stack) continue;
    const Node& all = graph.nodes[*stack];
    if (all.count() * all.footprint <= cast.count() || all.shape.width <= 2) continue;
    if (!hoisted.contains(*stack)) hoisted[*stack] = graph.nodes.add(cast_of_stack(cast, all, *stack));
    Node& slice = graph.nodes[id];
    slice.kind = Kind::kSlice;
    slice.operation = Operation::kOther;
    slice.inputs = {hoisted[*stack]};
    slice.work = {};
  }
  if (hoisted.empty()) return;
  std::vector<NodeId> order;
  for (NodeId id; id < end; ++id) {
    order.push_back(id);
    if (const auto cast = hoisted.find(id); cast != hoisted.end()) order.push_back(cast->second);
  }
  renumber(graph, order);
}

}  // namespace podsim::compiler
