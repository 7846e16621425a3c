// Starts each of a loop's reloads from the host, or each of its gathers, in the trip before, unless it needs the loop's
// own work. XLA does either only if it is asked to. XLA: collective_pipeliner.cc.

#include <algorithm>

#include "models/compiler/passes/passes.h"

namespace podsim::compiler {
namespace {

// Whether a value is known before its trip: it is from outside the loop, a scalar such as the counter, or a slice or a
// cast of those.
bool is_known_ahead(const Graph& graph, NodeId id, RegionId loop) {
  const Node& node = graph.nodes[id];
  if (node.region != loop || node.count() <= 1) return true;
  return (node.kind == Node::Kind::kSlice || node.operation == Node::Operation::kCast) &&
         std::ranges::all_of(node.inputs, [&](NodeId input) { return is_known_ahead(graph, input, loop); });
}

bool is_reload(const Graph& graph, const Task& task) {
  return task.is_prefetch() && std::ranges::all_of(task.kernel->inputs, [&](NodeId input) {
           return is_known_ahead(graph, input, task.root->region);
         });
}

}  // namespace

void pipeline_reloads(const Graph& graph, Schedule& schedule, bool from_host, bool gathers) {
  std::vector<TaskId>& order = schedule.order;
  for (const TaskId reload : std::vector(order)) {
    const Task& task = schedule.tasks[reload];
    if (!(task.ops.back().has_from_host() ? from_host : gathers) || !is_reload(graph, task)) continue;
    // It moves to just after the first op that waits for this trip's copy.
    const auto place = std::ranges::find(order, reload);
    const auto reader = std::find_if(place, order.end(), [&](TaskId id) { return schedule.tasks[id].reads(reload); });
    if (reader == order.end() || schedule.tasks[*reader].is_async()) continue;
    std::rotate(place, place + 1, reader + 1);
    schedule.prologue.push_back(reload);
    schedule.tasks[reload].is_trailing = true;
  }
}

}  // namespace podsim::compiler
