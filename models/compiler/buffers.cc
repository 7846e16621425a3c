#include "models/compiler/buffers.h"

namespace podsim::compiler {

IdVector<NodeId, NodeId> assign_storage(const Graph& graph) {
  const auto& nodes = graph.nodes;
  IdVector<NodeId, NodeId> home(nodes.size());
  for (NodeId id; id < nodes.end_id(); ++id) home[id] = id;
  const auto owner = [&](NodeId id) {
    while (home[id] != id) id = home[id] = home[home[id]];
    return id;
  };
  IdVector<NodeId, int> uses(nodes.size());
  IdVector<NodeId, char> is_read_only(nodes.size());
  for (NodeId id; id < nodes.end_id(); ++id) {
    for (const NodeId input : nodes[id].inputs) ++uses[input];
    is_read_only[id] = nodes[id].kind == Node::Kind::kArgument;
  }
  for (const auto& [result, argument] : graph.donations) is_read_only[argument] = false;

  for (NodeId id; id < nodes.end_id(); ++id) {
    const Node& node = nodes[id];
    if (node.kind == Node::Kind::kUpdate && !is_read_only[node.inputs.front()]) home[id] = owner(node.inputs.front());
    if (!node.body) continue;
    for (const auto& [initial, inside, next, result] : graph.regions[*node.body].carries) {
      if (uses[initial] == 1 && !is_read_only[initial] && nodes[initial].region == node.region)
        home[result] = owner(initial);
      home[inside] = owner(result);
      if (nodes[owner(next)].region == *node.body && nodes[owner(next)].kind != Node::Kind::kCarry)
        home[owner(next)] = owner(result);
    }
  }
  for (const auto& [result, argument] : graph.donations) {
    if (nodes[owner(result)].kind != Node::Kind::kArgument) home[owner(result)] = argument;
  }
  for (NodeId id; id < nodes.end_id(); ++id) home[id] = owner(id);
  return home;
}

}  // namespace podsim::compiler
