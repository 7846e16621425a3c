// Starts each of a loop's reloads from the host, or each of its gathers, in the trip before, unless it needs the loop's
// own work. XLA does either only if it is asked to. XLA: collective_pipeliner.cc.

#include <algorithm>

#include "models/compiler/passes/passes.h"

namespace podsim::compiler {
namespace {

// A load of what the loop has before a trip begins. Scalars, such as the trip's number, are known ahead.
bool is_reload(const Graph& graph, const Task& task) {
  const auto is_made_in_loop = [&](NodeId input) {
    return graph.nodes[input].region == task.root->region && graph.nodes[input].count() > 1;
  };
  return task.is_prefetch() && std::ranges::none_of(task.kernel->inputs, is_made_in_loop);
}

}  // namespace

void pipeline_reloads(const Graph& graph, Schedule& schedule, bool from_host, bool gathers) {
  std::vector<TaskId>& order = schedule.order;
  for (const TaskId reload : std::vector(order)) {
    const Task& task = schedule.tasks[reload];
    if (!(task.ops.back().has_from_host() ? from_host : gathers) || !is_reload(graph, task)) continue;
    // It moves to just after the first op that waits for this trip's copy.
    const auto place = std::find(order.begin(), order.end(), reload);
    const auto reader = std::find_if(place, order.end(), [&](TaskId id) { return schedule.tasks[id].reads(reload); });
    if (reader == order.end() || schedule.tasks[*reader].is_async()) continue;
    std::rotate(place, place + 1, reader + 1);
    schedule.prologue.push_back(reload);
    schedule.tasks[reload].is_trailing = true;
  }
}

}  // namespace podsim::compiler
