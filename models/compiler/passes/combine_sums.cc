// Small sums over the same devices that do not depend on each other become one, and so pay one latency.
// XLA: all_reduce_combiner.cc and reduce_scatter_combiner.cc, with their default limits.

#include <map>
#include <queue>

#include "models/compiler/passes/passes.h"
#include "models/compiler/rewriting.h"

namespace podsim::compiler {
namespace {

constexpr double kMostBytes = 30 << 20;
constexpr std::size_t kMostOperands = 256;

double size_of(const Node& sum) { return static_cast<double>(sum.action->collective().size()); }

// Sums with equally long chains of sums before them cannot depend on each other. No batch reaches across a loop.
std::vector<std::vector<NodeId>> find_batches(const Graph& graph) {
  struct Open {
    std::size_t batch;
    double bytes;
  };
  std::vector<std::vector<NodeId>> batches;
  std::map<std::tuple<RegionId, int, int, std::string_view, std::string>, Open> open;
  IdVector<NodeId, int> depths(graph.nodes.size());
  IdVector<RegionId, int> loops(graph.regions.size());
  for (NodeId id; id < graph.nodes.end_id(); ++id) {
    const Node& node = graph.nodes[id];
    for (const NodeId input : node.inputs) depths[id] = std::max(depths[id], depths[input]);
    if (node.body) ++loops[node.region];
    if (!node.is_sum_of_one_array()) continue;
    const std::tuple key(node.region, loops[node.region], ++depths[id], node.shape.type, exchange_of(node));
    const auto [found, is_new] = open.try_emplace(key);
    Open& own = found->second;
    if (is_new || own.bytes + size_of(node) > kMostBytes || batches[own.batch].size() == kMostOperands) {
      own = {batches.size(), 0};
      batches.emplace_back();
    }
    batches[own.batch].push_back(id);
    own.bytes += size_of(node);
  }
  std::erase_if(batches, [](const std::vector<NodeId>& batch) { return batch.size() == 1; });
  return batches;
}

// A topological sort that keeps the order of `turns` where it can. Parts follow their op at once, and
// a loop follows its body.
std::vector<NodeId> sort_nodes(const Graph& graph, const IdVector<NodeId, NodeId>& turns) {
  IdVector<RegionId, NodeId> loops(graph.regions.size());
  for (NodeId id; id < graph.nodes.end_id(); ++id) {
    if (const auto body = graph.nodes[id].body) loops[*body] = id;
  }
  IdVector<NodeId, std::vector<NodeId>> followers(graph.nodes.size());
  IdVector<NodeId, std::size_t> unmet(graph.nodes.size());
  for (NodeId id; id < graph.nodes.end_id(); ++id) {
    const Node& node = graph.nodes[id];
    for (const NodeId input : node.inputs) followers[input].push_back(id);
    unmet[id] += node.inputs.size();
    if (node.region == kEntry) continue;
    followers[id].push_back(loops[node.region]);
    ++unmet[loops[node.region]];
  }
  using Ready = std::pair<int, NodeId>;
  std::priority_queue<Ready, std::vector<Ready>, std::greater<>> ready;
  const auto make_ready = [&](NodeId id) {
    ready.emplace(graph.nodes[id].kind == Kind::kPart ? -1 : int{turns[id]}, id);
  };
  for (NodeId id; id < graph.nodes.end_id(); ++id) {
    if (unmet[id] == 0) make_ready(id);
  }
  std::vector<NodeId> order;
  while (!ready.empty()) {
    order.push_back(ready.top().second);
    ready.pop();
    for (const NodeId follower : followers[order.back()]) {
      if (--unmet[follower] == 0) make_ready(follower);
    }
  }
  return order;
}

}  // namespace

void combine_sums(Graph& graph) {
  const std::vector<std::vector<NodeId>> batches = find_batches(graph);
  if (batches.empty()) return;
  IdVector<NodeId, NodeId> turns;
  while (turns.size() < graph.nodes.size()) turns.add(turns.end_id());
  for (const std::vector<NodeId>& batch : batches) {
    Node all = graph.nodes[batch.front()];
    all.inputs.clear();
    all.shape = {};
    double bytes = 0;
    for (const NodeId id : batch) {
      Node& sum = graph.nodes[id];
      all.inputs.push_back(sum.inputs.front());
      bytes += size_of(sum);
      sum = {.kind = Kind::kPart,
             .region = sum.region,
             .inputs = {graph.nodes.end_id()},
             .shape = sum.shape,
             .holds = sum.holds,
             .description = sum.description};
    }
    resize_collective(all, bytes);
    graph.nodes.add(std::move(all));
    turns.add(batch.back());
  }
  renumber(graph, sort_nodes(graph, turns));
}

}  // namespace podsim::compiler
