#include "models/compiler/rewriting.h"

#include "models/compiler/actions.h"

namespace podsim::compiler {

IdVector<NodeId, int> count_uses(const Graph& graph) {
  IdVector<NodeId, int> uses(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    for (const NodeId input : node.inputs) ++uses[input];
  }
  for (const Region& region : graph.regions) {
    for (const NodeId id : region.results) ++uses[id];
  }
  return uses;
}

void replace_nodes(Graph& graph, const IdVector<NodeId, NodeId>& replacements) {
  const auto replace = [&](auto&... ids) { ((ids = replacements[ids]), ...); };
  for (Node& node : graph.nodes) {
    for (NodeId& input : node.inputs) replace(input);
    if (node.overwrites) replace(*node.overwrites);
  }
  for (Region& region : graph.regions) {
    for (NodeId& result : region.results) replace(result);
    for (auto& [initial, inside, next, result] : region.carries) replace(initial, inside, next, result);
  }
  for (auto& [result, argument] : graph.donations) replace(result, argument);
}

void renumber(Graph& graph, const std::vector<NodeId>& order) {
  IdVector<NodeId, NodeId> new_ids(order.size());
  IdVector<NodeId, Node> nodes;
  nodes.reserve(order.size());
  for (const NodeId id : order) new_ids[id] = nodes.add(std::move(graph.nodes[id]));
  graph.nodes = std::move(nodes);
  replace_nodes(graph, new_ids);
}

void erase(Node& node) { node = {.kind = Kind::kEmpty, .region = node.region, .description = node.description}; }

std::string exchange_of(const Node& collective) {
  Collective exchange = collective.action->collective();
  exchange.clear_size();
  return exchange.SerializePartialAsString();
}

void resize_collective(Node& collective, double bytes) {
  Op op = *collective.action;
  op.mutable_collective()->set_size(whole_bytes(bytes));
  collective.set_action(std::move(op));
}

}  // namespace podsim::compiler
