#include "models/compiler/hoisting.h"

#include <algorithm>

namespace podsim::compiler {
namespace {

// Loops divide a region into stretches. Loop i has the position 2i + 1, and the stretch before it has 2i.
using Positions = IdVector<TaskId, int>;

int stretch_after(int position) { return position + position % 2; }

Positions written_positions(const Schedule& schedule) {
  Positions positions;
  int stretch = 0;
  for (const Task& task : schedule.tasks) {
    positions.add(task.root->body ? stretch + 1 : stretch);
    stretch = stretch_after(positions.back());
  }
  return positions;
}

Positions earliest_positions(const Schedule& schedule, Positions positions) {
  for (TaskId id; id < schedule.tasks.end_id(); ++id) {
    const Task& task = schedule.tasks[id];
    const Node& root = *task.root;
    if (root.body || root.overwrites || root.kind == Kind::kUpdate || root.kind == Kind::kBarrier) continue;
    positions[id] = 0;
    for (const TaskId need : task.needs) positions[id] = std::max(positions[id], stretch_after(positions[need]));
  }
  return positions;
}

void sort_tasks(Schedule& schedule, const Positions& positions) {
  std::ranges::stable_sort(schedule.order, {}, [&](TaskId id) { return positions[id]; });
  IdVector<TaskId, TaskId> new_ids(positions.size());
  IdVector<TaskId, Task> tasks;
  for (TaskId& id : schedule.order) {
    for (TaskId& need : schedule.tasks[id].needs) need = new_ids[need];
    id = new_ids[id] = tasks.add(std::move(schedule.tasks[id]));
  }
  schedule.tasks = std::move(tasks);
}

}  // namespace

void hoist_last_readers(Schedule& schedule, double least_bytes) {
  const Positions written = written_positions(schedule);
  const Positions earliest = earliest_positions(schedule, written);
  Positions last_read(written.size());
  for (TaskId id; id < schedule.tasks.end_id(); ++id) {
    for (const TaskId need : schedule.tasks[id].needs) last_read[need] = std::max(last_read[need], earliest[id]);
  }
  Positions positions = written;
  for (int index = schedule.tasks.end_id() - 1; index >= 0; --index) {
    const TaskId id(index);
    const Task& task = schedule.tasks[id];
    const auto is_freed = [&](TaskId need) {
      const Task& writer = schedule.tasks[need];
      return !writer.root->body && last_read[need] <= earliest[id] &&
             writer.kernel->writes.hbm >= std::max(least_bytes, 2 * task.kernel->writes.hbm);
    };
    if (std::ranges::any_of(task.needs, is_freed)) positions[id] = earliest[id];
    for (const TaskId need : task.needs) positions[need] = std::min(positions[need], positions[id]);
  }
  if (positions != written) sort_tasks(schedule, positions);
}

}  // namespace podsim::compiler
