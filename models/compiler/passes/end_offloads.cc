// Where a copy to the host is read back in the same region, as with unrolled layers, its array would be held until
// then. So the core waits for the copy once it is estimated to have ended, or once too many are under way, and the
// array is then free. XLA: latency_hiding_scheduler.cc.

#include <deque>

#include "models/compiler/passes/passes.h"

namespace podsim::compiler {
namespace {

constexpr std::size_t kMostOffloads = 24;  // XLA: xla_tpu_host_transfer_overlap_limit, as it is advised for offloading.

}  // namespace

void end_offloads(Schedule& schedule) {
  const std::vector<bool> is_read = schedule.which_are_read();
  std::deque<std::pair<TaskId, double>> under_way;  // Each with its end.
  double clock = 0;
  for (const TaskId id : schedule.order) {
    Task& task = schedule.tasks[id];
    if (task.is_async()) {
      if (is_read[id] && task.ops.back().has_to_host())
        under_way.emplace_back(id,
                               (under_way.empty() ? clock : std::max(clock, under_way.back().second)) + task.seconds);
      continue;
    }
    for (; !under_way.empty() && (under_way.front().second <= clock || under_way.size() > kMostOffloads);
         under_way.pop_front()) {
      clock = std::max(clock, under_way.front().second);
      task.needs.push_back(under_way.front().first);
    }
    clock += task.seconds;
  }
}

}  // namespace podsim::compiler
