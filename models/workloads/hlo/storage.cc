#include "models/workloads/hlo/storage.h"

#include <numeric>

namespace podsim::hlo {

std::vector<NodeId> assign_storage(const Graph& graph) {
  const auto& nodes = graph.nodes;
  std::vector<NodeId> home(nodes.size());
  std::iota(home.begin(), home.end(), 0);
  const auto owner = [&](NodeId id) {
    while (home[id] != id) id = home[id] = home[home[id]];
    return id;
  };
  std::vector<int> uses(nodes.size());
  std::vector<bool> is_read_only(nodes.size());
  for (NodeId id = 0; id < std::ssize(nodes); ++id) {
    for (const NodeId input : nodes[id].inputs) ++uses[input];
    is_read_only[id] = nodes[id].kind == Node::Kind::kArgument;
  }
  for (const auto& [result, argument] : graph.donations) is_read_only[argument] = false;

  for (NodeId id = 0; id < std::ssize(nodes); ++id) {
    const Node& node = nodes[id];
    if (node.kind == Node::Kind::kUpdate && !is_read_only[node.inputs.front()]) home[id] = owner(node.inputs.front());
    if (node.kind != Node::Kind::kLoop) continue;
    for (const auto& [initial, inside, next, result] : graph.regions[node.detail].carries) {
      if (uses[initial] == 1 && !is_read_only[initial] && nodes[initial].region == node.region)
        home[result] = owner(initial);
      home[inside] = owner(result);
      if (nodes[owner(next)].region == node.detail && nodes[owner(next)].kind != Node::Kind::kCarry)
        home[owner(next)] = owner(result);
    }
  }
  for (const auto& [result, argument] : graph.donations) {
    if (nodes[owner(result)].kind != Node::Kind::kArgument) home[owner(result)] = argument;
  }
  for (NodeId id = 0; id < std::ssize(nodes); ++id) home[id] = owner(id);
  return home;
}

}  // namespace podsim::hlo
