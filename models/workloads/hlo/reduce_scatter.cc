#include "models/workloads/hlo/reduce_scatter.h"

#include <fmt/format.h>

#include <algorithm>

namespace podsim::hlo {
namespace {

using Readers = std::vector<std::vector<NodeId>>;
constexpr NodeId kResult = -1;

bool takes_own_slice(const Graph& graph, const Node& node, NodeId whole) {
  return node.instruction->opcode == "dynamic-slice" && node.kind == Node::Kind::kSlice &&
         node.inputs.front() == whole && std::any_of(node.inputs.begin() + 1, node.inputs.end(), [&](NodeId id) {
           return graph.nodes[id].depends_on_device;
         });
}

// The all-reduce and the conversions of it, if all their readers in the end are such slices; and the largest slice.
std::optional<std::pair<std::vector<NodeId>, double>> sliced_chain(const Graph& graph, const Readers& readers,
                                                                   NodeId start) {
  std::vector<NodeId> chain = {start};
  double largest = 0;
  for (std::size_t i = 0; i < chain.size(); ++i) {
    for (const NodeId id : readers[chain[i]]) {
      if (id == kResult) return std::nullopt;
      const Node& reader = graph.nodes[id];
      if (takes_own_slice(graph, reader, chain[i])) {
        largest = std::max(largest, reader.count);
      } else if (reader.kind == Node::Kind::kLight && reader.inputs.size() == 1 &&
                 reader.count == graph.nodes[start].count) {
        chain.push_back(id);
      } else {
        return std::nullopt;
      }
    }
  }
  return largest > 0 && largest < graph.nodes[start].count ? std::optional(std::pair(chain, largest)) : std::nullopt;
}

}  // namespace

void recognise_reduce_scatters(Graph& graph, const GroupTable& groups, Warnings& warnings) {
  Readers readers(graph.nodes.size());
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    for (const NodeId input : graph.nodes[id].inputs) readers[input].push_back(id);
  }
  for (const Region& region : graph.regions) {
    for (const NodeId id : region.results) readers[id].push_back(kResult);
  }
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    if (node.kind != Node::Kind::kCollective || graph.exchanges[node.detail].kind != Collective::ALL_REDUCE) continue;
    if (graph.is_compiled && node.fusion_instruction == nullptr) continue;  // The compiler has had its say.
    const auto found = sliced_chain(graph, readers, id);
    if (!found) continue;
    const double share = found->second / node.count;
    if (share * groups.group_size(node) >= 2) {
      warnings.add(
          fmt::format("an all-reduce over {} devices is sliced {:.0f} ways, and is run as a reduce-scatter, "
                      "without the smaller gather that would follow",
                      groups.group_size(node), 1 / share));
    }
    graph.exchanges[node.detail].kind = Collective::REDUCE_SCATTER;
    for (const NodeId link : found->first) {
      graph.nodes[link].count *= share;
      graph.nodes[link].bytes *= share;
      graph.nodes[link].vector_ops *= share;
    }
  }
}

}  // namespace podsim::hlo
