// Makes the first reader of each overlapped transfer wait for a share of its time, since XLA starts transfers too
// late. With no reader, the next op waits.

#include <algorithm>

#include "models/compiler/passes/passes.h"

namespace podsim::compiler {

void add_late_waits(Schedule& schedule, double share) {
  const std::vector<TaskId>& order = schedule.order;
  std::vector first_reader(schedule.tasks.size(), order.end());
  for (auto place = order.begin(); place != order.end(); ++place) {
    for (const TaskId need : schedule.tasks[*place].needs) first_reader[need] = std::min(first_reader[need], place);
  }
  for (auto place = order.begin(); place != order.end(); ++place) {
    const Task& transfer = schedule.tasks[*place];
    const Op& op = transfer.ops.back();
    const bool is_estimated =
        op.has_collective() ? !transfer.root->crosses_slices : op.has_to_host() || op.has_from_host();
    if (!transfer.is_async() || !is_estimated) continue;
    const auto waiter = first_reader[*place] == order.end() ? place + 1 : first_reader[*place];
    if (waiter == order.end()) continue;
    Op& wait = schedule.tasks[*waiter].waits.emplace_back(op);
    wait.clear_async();
    wait.set_wait_share(share);
    wait.set_label("wait for " + transfer.description->name);
  }
}

}  // namespace podsim::compiler
