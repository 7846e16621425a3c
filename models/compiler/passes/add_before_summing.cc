// Two sums over the same devices that are only added to each other become one: sum(a) + sum(b) = sum(a + b).
// XLA: all_reduce_reassociate.cc and reduce_scatter_reassociate.cc.

#include "models/compiler/passes/passes.h"
#include "models/compiler/rewriting.h"

namespace podsim::compiler {
namespace {

// The collective sum behind an operand of `add`, if it has no other user. In an HLO module, a whole-array slice may
// follow a reduce-scatter.
std::optional<NodeId> lone_sum(const Graph& graph, const IdVector<NodeId, int>& uses, NodeId operand, const Node& add) {
  const Node& node = graph.nodes[operand];
  if (uses[operand] > 1 || node.region != add.region || node.count() != add.count()) return std::nullopt;
  if (node.kind == Kind::kSlice && !node.is_gathered) return lone_sum(graph, uses, node.inputs.front(), add);
  return node.is_sum_of_one_array() ? std::optional(operand) : std::nullopt;
}

}  // namespace

void add_before_summing(Graph& graph) {
  const IdVector<NodeId, int> uses = count_uses(graph);
  auto& nodes = graph.nodes;
  for (Node& add : nodes) {
    if (add.kind != Kind::kLight || add.operation != Operation::kAdd || add.inputs.size() != 2) continue;
    const auto one = lone_sum(graph, uses, add.inputs[0], add);
    const auto other = lone_sum(graph, uses, add.inputs[1], add);
    if (!one || !other || exchange_of(nodes[*one]) != exchange_of(nodes[*other])) continue;

    // The addition and the later sum trade places.
    const NodeId later = std::max(*one, *other);
    Node sum = nodes[later];
    Node whole = add;
    whole.inputs = {nodes[*one].inputs.front(), nodes[*other].inputs.front()};
    whole.shape = nodes[sum.inputs.front()].shape;
    whole.work = add.work.times(whole.count() / std::max(1.0, add.count()));
    sum.inputs = {later};
    for (const NodeId id : {*one, *other, add.inputs[0], add.inputs[1]}) erase(nodes[id]);
    nodes[later] = std::move(whole);
    add = std::move(sum);
  }
}

}  // namespace podsim::compiler
