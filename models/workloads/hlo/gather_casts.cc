#include "models/workloads/hlo/gather_casts.h"

#include <algorithm>
#include <utility>

#include "models/compiler/actions.h"

namespace podsim::hlo {

void narrow_gathers(ModuleGraph& graph) {
  if (graph.is_compiled) return;
  IdVector<NodeId, std::vector<NodeId>> readers(graph.nodes.size());
  for (NodeId id; id < graph.nodes.end_id(); ++id) {
    for (const NodeId input : graph.nodes[id].inputs) readers[input].push_back(id);
  }
  for (const Region& region : graph.regions) {
    for (const NodeId id : region.results) readers[id].push_back(id);
  }
  for (NodeId id; id < graph.nodes.end_id(); ++id) {
    Node& gather = graph.nodes[id];
    if (!gather.action || gather.action->collective().kind() != Collective::ALL_GATHER || readers[id].size() != 1)
      continue;
    const NodeId cast_id = readers[id].front();
    Node& cast = graph.nodes[cast_id];
    const auto looks_up = [&](NodeId reader) { return graph.nodes[reader].is_gathered; };
    if (graph.facts[cast_id].instruction->opcode != "convert" || cast.kind != Node::Kind::kLight ||
        cast.region != gather.region || cast.bytes >= gather.bytes ||
        std::any_of(readers[cast_id].begin(), readers[cast_id].end(), looks_up))
      continue;

    // The two nodes trade their work, and keep their places.
    std::swap(gather, cast);
    std::swap(gather.inputs, cast.inputs);
    std::swap(graph.facts[id], graph.facts[cast_id]);
    Node& early_cast = graph.nodes[id];
    Node& narrow = graph.nodes[cast_id];
    narrow.bytes = early_cast.bytes;
    Op op = *narrow.action;
    op.mutable_collective()->set_size(compiler::whole_bytes(narrow.bytes));
    narrow.action = std::make_shared<const Op>(std::move(op));
    const double share = graph.nodes[early_cast.inputs.front()].count / std::max(1.0, early_cast.count);
    early_cast.count *= share;
    early_cast.bytes *= share;
    early_cast.work = compiler::Work().add(early_cast.work, share);
  }
}

}  // namespace podsim::hlo
