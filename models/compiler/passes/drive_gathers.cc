// Unless SparseCores run them, the TensorCore drives a gather from within XLA's own fusions. It does the first round of
// the ring before it goes on, and must end the gather before a Pallas kernel or a collective that blocks. In XProf's
// sample profile of v5p, the start of a gather of two rounds holds the core for 105 of its 219 us.

#include <utility>

#include "models/compiler/passes/passes.h"

namespace podsim::compiler {

void drive_gathers(Schedule& schedule) {
  std::vector<TaskId> under_way;
  std::optional<Op> first_round;
  for (const TaskId id : schedule.order) {
    Task& task = schedule.tasks[id];
    task.wait = std::exchange(first_round, std::nullopt);
    std::erase_if(under_way, [&](TaskId gather) { return task.reads(gather); });
    if (task.stops_gathers()) {
      task.needs.insert(task.needs.end(), under_way.begin(), under_way.end());
      under_way.clear();
    }
    if (!task.is_async() || !task.is(Collective::ALL_GATHER) || task.root->crosses_slices) continue;
    under_way.push_back(id);
    const int rounds = std::max(1, task.root->group_size / 2);  // It goes both ways round.
    Op& wait = first_round.emplace(task.ops.back());
    wait.clear_async();
    wait.set_wait_share(1.0 / rounds);
    wait.set_label("start of " + task.description->name);
  }
}

}  // namespace podsim::compiler
