// Reorders tasks to hide transfers behind compute. A gather or a reload starts as long before its reader as it and the
// transfers after it are estimated to take, if there is room for its result. Any other asynchronous transfer is issued
// as soon as its operand can be made. While the next op would wait for a transfer, later ops that need not wait go
// first. Nothing moves across a loop. XLA: latency_hiding_scheduler.cc.

#include "models/compiler/passes/passes.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

namespace podsim::compiler {
namespace {

// A list scheduler over the tasks from `begin` up to `end`, with one clock for the core and one for each kind of link.
class Scheduler {
 public:
  Scheduler(const IdVector<TaskId, Task>& tasks, TaskId begin, TaskId end, double room, bool core_drives)
      : tasks_(tasks), begin_(begin), room_(room), states_(end - begin), first_unplaced_(begin) {
    for (TaskId id = begin; id < end; ++id) {
      for (const TaskId need : tasks[id].needs) {
        if (need < begin) continue;
        ++state(id).unmet;
        state(need).users.push_back(id);
      }
    }
    for (int index = end - 1; index >= begin; --index) {
      const TaskId id(index);
      State& own = state(id);
      if (is_overlapped(id)) {
        own.serves = id;
      } else if (tasks[id].kernel->matmuls.empty() && !tasks[id].root->action && own.users.size() == 1) {
        own.serves = state(own.users.front()).serves;
      }
      if (own.unmet == 0) make_ready(id);
    }
    find_starts(end, core_drives);
  }

  void append_order(std::vector<TaskId>& order) {
    for (std::size_t placed = 0; placed < states_.size(); ++placed) place(order.emplace_back(choose()));
  }

 private:
  enum Lane : std::uint8_t { kLinks, kPcie };

  struct State {
    std::vector<TaskId> users;
    int unmet = 0;
    std::optional<TaskId> serves;  // The transfer itself, or the one whose operand is this task's only use.
    double start = 0;              // A transfer's deadline, in seconds of the core's work.
    double inputs_at = 0;
    double holding = 0;  // Of a prefetch: its bytes, until its first reader is placed.
    bool placed = false;
  };

  State& state(TaskId id) { return states_[id - begin_]; }
  bool is_overlapped(TaskId id) const { return tasks_[id].is_transfer() && tasks_[id].is_async(); }

  // From the end backward, each prefetch ends when its first reader is due, or when the next on its link starts. A
  // gather that the core drives must also lie between two tasks that would stop it.
  void find_starts(TaskId end, bool core_drives) {
    std::vector<double> due = {0};
    std::vector<std::pair<double, double>> stops;  // When each such task begins and ends.
    for (TaskId id = begin_; id < end; ++id) {
      due.push_back(due.back() + (is_overlapped(id) ? 0 : tasks_[id].seconds));
      if (core_drives && tasks_[id].stops_gathers()) stops.emplace_back(due[id - begin_], due.back());
    }
    std::array<double, 2> next = {due.back(), due.back()};
    for (int index = end - 1; index >= begin_; --index) {
      const TaskId id(index);
      if (!tasks_[id].is_prefetch()) continue;
      const double seconds = tasks_[id].seconds;
      double& start = next[lane_of(id)];
      for (const TaskId user : state(id).users) start = std::min(start, due[user - begin_]);
      for (; lane_of(id) == kLinks && !stops.empty() && stops.back().second > start - seconds; stops.pop_back())
        start = std::min(start, stops.back().first);
      state(id).start = start -= seconds;
    }
  }

  Lane lane_of(TaskId id) const { return tasks_[id].root->kind == Kind::kCollective ? kLinks : kPcie; }

  // Whether a prefetch must be issued before the core's next task. It waits for its link, so that it delays no transfer
  // that is needed sooner.
  bool is_due(TaskId id) {
    const TaskId transfer = state(id).serves.value_or(id);
    const double next = runnable_.empty() ? 0 : tasks_[*runnable_.begin()].seconds;
    const double until = runnable_.empty() && !waiting_.empty() ? waiting_.begin()->first : clock_ + next;
    const bool is_late = work_ + next >= state(transfer).start || runnable_.empty();
    return is_late && link_clocks_[lane_of(transfer)] <= until && (holders_ == 0 || held_ + ahead_bytes(id) <= room_);
  }

  double ahead_bytes(TaskId id) {
    const auto served = state(id).serves;
    return served && tasks_[*served].is_prefetch() ? tasks_[*served].kernel->writes.hbm : 0;
  }

  void make_ready(TaskId id) {
    if (is_overlapped(id)) {
      (ahead_bytes(id) > 0 ? prefetches_ : eager_).insert(id);
    } else {
      waiting_.emplace(state(id).inputs_at, id);
    }
  }

  TaskId choose() {
    for (; !waiting_.empty() && waiting_.begin()->first <= clock_; waiting_.erase(waiting_.begin())) {
      const TaskId id = waiting_.begin()->second;
      (!state(id).serves ? runnable_ : ahead_bytes(id) > 0 ? prefetches_ : eager_).insert(id);
    }
    while (state(first_unplaced_).placed) ++first_unplaced_;
    if (!eager_.empty()) return take_first(eager_);
    if (!prefetches_.empty() && (*prefetches_.begin() == first_unplaced_ || is_due(*prefetches_.begin())))
      return take_first(prefetches_);
    if (!runnable_.empty()) return take_first(runnable_);
    if (waiting_.empty()) return take_first(prefetches_);
    clock_ = waiting_.begin()->first;
    return choose();
  }

  static TaskId take_first(std::set<TaskId>& ids) { return ids.extract(ids.begin()).value(); }

  void place(TaskId id) {
    const Task& task = tasks_[id];
    State& own = state(id);
    own.placed = true;
    for (const TaskId need : task.needs) {
      if (need < begin_ || state(need).holding == 0) continue;
      held_ -= std::exchange(state(need).holding, 0);
      --holders_;
    }
    if (task.is_prefetch() && ahead_bytes(id) > 0) {
      held_ += own.holding = ahead_bytes(id);
      ++holders_;
    }
    if (!is_overlapped(id)) work_ += task.seconds;
    double& lane = is_overlapped(id) ? link_clocks_[lane_of(id)] : clock_;
    lane = std::max({lane, clock_, own.inputs_at}) + task.seconds;
    for (const TaskId user : own.users) {
      state(user).inputs_at = std::max(state(user).inputs_at, lane);
      if (--state(user).unmet == 0) make_ready(user);
    }
  }

  const IdVector<TaskId, Task>& tasks_;
  TaskId begin_;
  double room_;
  std::vector<State> states_;
  std::set<TaskId> eager_;
  std::set<TaskId> prefetches_;
  std::set<TaskId> runnable_;
  std::set<std::pair<double, TaskId>> waiting_;
  TaskId first_unplaced_;
  double clock_ = 0;
  double work_ = 0;  // The clock, without its waits.
  std::array<double, 2> link_clocks_{};
  double held_ = 0;
  int holders_ = 0;
};

}  // namespace

void hide_latency(Schedule& schedule, double room, bool core_drives) {
  schedule.order.clear();
  const TaskId end = schedule.tasks.end_id();
  for (TaskId begin; begin < end;) {
    TaskId loop = begin;
    while (loop < end && !schedule.tasks[loop].ops.back().has_repeat()) ++loop;
    Scheduler(schedule.tasks, begin, loop, room, core_drives).append_order(schedule.order);
    if (loop < end) schedule.order.push_back(loop);
    begin = ++loop;
  }
}

}  // namespace podsim::compiler
