// A gather or a sum of the same array over the same devices is made once in each region. The partitioner writes one
// for each matmul that wants it. One over a single device is not made at all. XLA: hlo_cse.cc and
// all_reduce_simplifier.cc.

#include <map>

#include "models/compiler/passes/passes.h"
#include "models/compiler/rewriting.h"

namespace podsim::compiler {

void merge_equal_collectives(Graph& graph) {
  IdVector<NodeId, NodeId> kept;
  IdVector<NodeId, NodeId> value;  // Equal casts stay, since each is fused with its reader, but count as one value.
  std::map<std::tuple<RegionId, NodeId, std::vector<double>, std::string_view, std::string>, NodeId> first;
  for (Node& node : graph.nodes) {
    const NodeId id = value.add(kept.add(kept.end_id()));
    const bool is_collective =
        node.kind == Kind::kCollective && (node.is(Collective::ALL_GATHER) || node.operation == Operation::kAdd);
    if ((!is_collective && node.operation != Operation::kCast) || node.inputs.size() != 1 || node.bytes() == 0)
      continue;
    const std::tuple key(node.region, value[node.inputs.front()], node.shape.dimensions, node.shape.type,
                         is_collective ? exchange_of(node) : "");
    const bool is_alone = is_collective && node.group_size == 1;
    value[id] = is_alone ? value[node.inputs.front()] : first.try_emplace(key, id).first->second;
    if (!is_collective || value[id] == id) continue;
    kept[id] = is_alone ? kept[node.inputs.front()] : value[id];
    erase(node);
  }
  replace_nodes(graph, kept);
}

}  // namespace podsim::compiler
