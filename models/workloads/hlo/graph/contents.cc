#include "models/workloads/hlo/graph/contents.h"

#include <algorithm>
#include <map>
#include <set>

#include "engine/base/notices.h"
#include "models/kernels/kernel_cost.h"

namespace podsim::hlo {
namespace {

bool is_product(const Node& node) {
  return node.kind == Node::Kind::kMatmul ||
         (node.action && (node.action->has_matmul() || node.action->has_grouped_matmul()));
}

class ContentFinder {
 public:
  explicit ContentFinder(ModuleGraph& graph) : graph_(graph), nodes_(graph.nodes), sources_(nodes_.size()) {}

  void run() {
    for (const Region& region : graph_.regions) {
      for (const Region::Carry& carry : region.carries) {
        carried_from_.emplace(carry.inside, carry.initial);
        carried_from_.emplace(carry.result, carry.next);
      }
    }
    for (NodeId id; id < nodes_.end_id(); ++id) trace_source(id);
    if (!find_weights()) return;
    find_optimizer_state();
    for (NodeId id; id < nodes_.end_id(); ++id) {
      if (sources_[id]) nodes_[id].holds = nodes_[*sources_[id]].holds;
    }
    find_gradients();
    for (Node& node : nodes_) {
      if (node.holds == Op::OTHER) node.holds = Op::ACTIVATIONS;
    }
  }

 private:
  // The argument that a node is a cast, a slice, a copy or an update of. Scales and indices are too small to count.
  void trace_source(NodeId id) {
    const Node& node = nodes_[id];
    if (node.kind == Node::Kind::kArgument) {
      sources_[id] = id;
    } else if (const auto carried = carried_from_.find(id); carried != carried_from_.end()) {
      sources_[id] = sources_[carried->second];
    } else if (!is_product(node) && !node.inputs.empty() && !node.is_gathered && node.kind != Node::Kind::kLoop &&
               node.kind != Node::Kind::kReduce && !(node.action && node.action->has_attention())) {
      sources_[id] = sources_[node.inputs.front()];
    }
    if (node.kind == Node::Kind::kUpdate && (sources_[id] = sources_[node.inputs.front()]))
      updated_.insert(*sources_[id]);
  }

  bool find_weights() {
    bool any = false;
    const auto mark = [&](NodeId operand) {
      if (const auto source = sources_[operand])
        nodes_[*source].holds = updated_.contains(*source) ? Op::CACHE : Op::WEIGHTS;
      return sources_[operand].has_value();
    };
    for (const Node& node : nodes_) {
      if (is_product(node) && node.inputs.size() >= 2) {
        // A kernel's first operands may be its groups' sizes, and a ragged dot's last one is.
        const std::size_t right =
            node.kind == Node::Kind::kMatmul || node.inputs.size() == 3 ? 1 : node.inputs.size() - 1;
        any = mark(node.inputs[right]) || mark(node.inputs[right - 1]) || any;
      } else if (node.is_gathered && node.kind == Node::Kind::kSlice) {
        mark(node.inputs.front());
      } else if (node.action && node.action->attention().paged() && !node.inputs.empty()) {
        const NodeId largest = std::ranges::max(node.inputs, {}, [&](NodeId id) { return nodes_[id].bytes(); });
        if (const auto source = sources_[largest]) nodes_[*source].holds = Op::CACHE;
      }
    }
    return any;
  }

  void find_optimizer_state() {
    std::set<double> sizes;
    for (const Node& node : nodes_) {
      if (node.holds == Op::WEIGHTS) sizes.insert(node.count());
    }
    for (const auto& [result, argument] : graph_.donations) {
      if (nodes_[argument].holds == Op::OTHER && sizes.contains(nodes_[argument].count()))
        nodes_[argument].holds = Op::OPTIMIZER;
    }
  }

  void find_gradients() {
    std::vector<NodeId> pending;
    for (const auto& [result, argument] : graph_.donations) {
      if (nodes_[argument].holds == Op::WEIGHTS || nodes_[argument].holds == Op::OPTIMIZER) pending.push_back(result);
    }
    std::vector<bool> is_seen(nodes_.size());
    while (!pending.empty()) {
      const NodeId id = pending.back();
      pending.pop_back();
      Node& node = nodes_[id];
      if (is_seen[id] || node.count() <= 1) continue;
      is_seen[id] = true;
      if (node.holds == Op::OTHER) node.holds = Op::GRADIENTS;
      if (const auto carried = carried_from_.find(id); carried != carried_from_.end()) {
        pending.push_back(carried->second);
      } else if (!is_product(node) && !node.is_gathered && node.kind != Node::Kind::kReduce) {
        pending.insert(pending.end(), node.inputs.begin(), node.inputs.end());
      }
    }
  }

  ModuleGraph& graph_;
  IdVector<NodeId, Node>& nodes_;
  IdVector<NodeId, std::optional<NodeId>> sources_;
  std::map<NodeId, NodeId> carried_from_;
  std::set<NodeId> updated_;
};

// JAX marks what a checkpoint recomputes, and XLA what it rematerialises itself.
bool is_recomputed(const Node& node) {
  return node.description->label.find("rematted_computation") != std::string::npos ||
         (node.fusion ? node.fusion : node.description)->name.find(".remat") != std::string::npos;
}

}  // namespace

void infer_contents(ModuleGraph& graph) { ContentFinder(graph).run(); }

double count_model_flops(const ModuleGraph& graph, const DeviceModel& device) {
  double flops = 0;
  Notices unheard;
  for (const Node& node : graph.nodes) {
    if (!node.action || is_recomputed(node)) continue;
    const auto cost = kernel_cost(*node.action, device, unheard);
    if (!cost) continue;
    // A backward attention kernel makes the scores again, and the second of two makes their gradient again too.
    const Attention::Pass pass = node.action->attention().pass();
    const double share = pass == Attention::FORWARD          ? 1
                         : pass == Attention::BACKWARD       ? 4.0 / 5
                         : pass == Attention::QUERY_GRADIENT ? 1.0 / 3
                                                             : 3.0 / 4;
    flops += share * cost->matmul_flops * graph.executions(node.region);
  }
  return flops;
}

}  // namespace podsim::hlo
