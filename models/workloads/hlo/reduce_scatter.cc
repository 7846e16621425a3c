#include "models/workloads/hlo/reduce_scatter.h"

#include <fmt/format.h>

#include <algorithm>

namespace podsim::hlo {
namespace {

// An empty reader stands for the value's being a region's result.
using Readers = IdVector<NodeId, std::vector<std::optional<NodeId>>>;

bool takes_own_slice(const ModuleGraph& graph, NodeId reader, NodeId whole) {
  const Node& node = graph.nodes[reader];
  return graph.facts[reader].instruction->opcode == "dynamic-slice" && node.kind == Node::Kind::kSlice &&
         node.inputs.front() == whole && std::any_of(node.inputs.begin() + 1, node.inputs.end(), [&](NodeId id) {
           return graph.facts[id].depends_on_device;
         });
}

// The all-reduce and the conversions of it, if all their readers in the end are such slices; and the largest slice.
std::optional<std::pair<std::vector<NodeId>, double>> sliced_chain(const ModuleGraph& graph, const Readers& readers,
                                                                   NodeId start) {
  std::vector<NodeId> chain = {start};
  double largest = 0;
  for (std::size_t i = 0; i < chain.size(); ++i) {
    for (const std::optional<NodeId> id : readers[chain[i]]) {
      if (!id) return std::nullopt;
      const Node& reader = graph.nodes[*id];
      if (takes_own_slice(graph, *id, chain[i])) {
        largest = std::max(largest, reader.count);
      } else if (reader.kind == Node::Kind::kLight && reader.inputs.size() == 1 &&
                 reader.count == graph.nodes[start].count) {
        chain.push_back(*id);
      } else {
        return std::nullopt;
      }
    }
  }
  return largest > 0 && largest < graph.nodes[start].count ? std::optional(std::pair(chain, largest)) : std::nullopt;
}

}  // namespace

void recognise_reduce_scatters(ModuleGraph& graph, const GroupTable& groups, Notices& notices) {
  Readers readers(graph.nodes.size());
  for (NodeId id; id < graph.nodes.end_id(); ++id) {
    for (const NodeId input : graph.nodes[id].inputs) readers[input].emplace_back(id);
  }
  for (const Region& region : graph.regions) {
    for (const NodeId id : region.results) readers[id].emplace_back();
  }
  for (NodeId id; id < graph.nodes.end_id(); ++id) {
    Node& node = graph.nodes[id];
    if (node.kind != Node::Kind::kCollective || node.action->collective().kind() != Collective::ALL_REDUCE) continue;
    if (graph.is_compiled && !node.fusion) continue;  // The compiler has had its say.
    const auto found = sliced_chain(graph, readers, id);
    if (!found) continue;
    const double share = found->second / node.count;
    if (share * groups.group_size(id) >= 2) {
      notices.warn("gather_left_out",
                   fmt::format("an all-reduce over {} devices is sliced {:.0f} ways, and is run as a reduce-scatter, "
                               "without the smaller gather that would follow",
                               groups.group_size(id), 1 / share));
    }
    Op scatter = *node.action;
    scatter.mutable_collective()->set_kind(Collective::REDUCE_SCATTER);
    node.action = std::make_shared<const Op>(std::move(scatter));
    for (const NodeId link : found->first) {
      graph.nodes[link].count *= share;
      graph.nodes[link].bytes *= share;
      graph.nodes[link].work = compiler::Work().add(graph.nodes[link].work, share);
    }
  }
}

}  // namespace podsim::hlo
