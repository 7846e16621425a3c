// Unless SparseCores run them, the TensorCore drives a gather from within XLA's own fusions. It does the first round of
// the ring before it goes on, and must end the gather before a Pallas kernel or a collective that blocks. In XProf's
// sample profile of v5p, the start of a gather of 29 MB over four chips holds the core for 105 us.

#include <utility>

#include "models/compiler/passes/passes.h"
#include "models/program/ops.h"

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

    Op& wait = first_round.emplace(task.ops.back());
    wait.clear_async();
    wait.set_wait_share(ops::first_round_share(task.root->group_size));
    wait.set_label("start of " + task.description->name);
  }
}

}  // namespace podsim::compiler
