// Reorders tasks to hide transfers behind compute. Each asynchronous transfer is issued as soon as its operand can be
// made, but gathers and reloads only up to a budget of bytes ahead. While the next op would wait for a transfer, later
// ops that need not wait go first. Nothing moves across a loop. XLA: latency_hiding_scheduler.cc.

#include "models/compiler/passes/passes.h"

#include <algorithm>
#include <set>
#include <utility>

namespace podsim::compiler {
namespace {

// A list scheduler over the tasks from `begin` up to `end`, with one clock for the core and one for each kind of link.
class Scheduler {
 public:
  Scheduler(const IdVector<TaskId, Task>& tasks, TaskId begin, TaskId end, double budget)
      : tasks_(tasks), begin_(begin), budget_(budget), states_(end - begin), first_unplaced_(begin) {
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
  }

  void append_order(std::vector<TaskId>& order) {
    for (std::size_t placed = 0; placed < states_.size(); ++placed) place(order.emplace_back(choose()));
  }

 private:
  struct State {
    std::vector<TaskId> users;
    int unmet = 0;
    std::optional<TaskId> serves;  // The transfer that it is, or only makes the operand of.
    double inputs_at = 0;
    double holding = 0;
    bool placed = false;
  };

  State& state(TaskId id) { return states_[id - begin_]; }
  bool is_overlapped(TaskId id) const { return tasks_[id].is_transfer() && tasks_[id].is_async(); }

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
    if (!prefetches_.empty()) {
      const TaskId id = *prefetches_.begin();
      if (id == first_unplaced_ || holders_ == 0 || held_ + ahead_bytes(id) <= budget_) return take_first(prefetches_);
    }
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
    double& lane = !is_overlapped(id) ? clock_ : task.root->kind == Kind::kCollective ? network_clock_ : host_clock_;
    lane = std::max({lane, clock_, own.inputs_at}) + task.seconds;
    for (const TaskId user : own.users) {
      state(user).inputs_at = std::max(state(user).inputs_at, lane);
      if (--state(user).unmet == 0) make_ready(user);
    }
  }

  const IdVector<TaskId, Task>& tasks_;
  TaskId begin_;
  double budget_;
  std::vector<State> states_;
  std::set<TaskId> eager_;
  std::set<TaskId> prefetches_;
  std::set<TaskId> runnable_;
  std::set<std::pair<double, TaskId>> waiting_;
  TaskId first_unplaced_;
  double clock_ = 0;
  double network_clock_ = 0;
  double host_clock_ = 0;
  double held_ = 0;
  int holders_ = 0;
};

}  // namespace

void hide_latency(Schedule& schedule, double prefetch_budget) {
  schedule.order.clear();
  const TaskId end = schedule.tasks.end_id();
  for (TaskId begin; begin < end;) {
    TaskId loop = begin;
    while (loop < end && !schedule.tasks[loop].root->body) ++loop;
    Scheduler(schedule.tasks, begin, loop, prefetch_budget).append_order(schedule.order);
    if (loop < end) schedule.order.push_back(loop);
    begin = ++loop;
  }
}

}  // namespace podsim::compiler
