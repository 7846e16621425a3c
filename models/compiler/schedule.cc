#include "models/compiler/schedule.h"

#include <algorithm>
#include <set>
#include <utility>

namespace podsim::compiler {
namespace {

class Scheduler {
 public:
  Scheduler(const std::vector<Task>& tasks, double budget) : tasks_(tasks), budget_(budget), states_(tasks.size()) {
    for (int id = 0; id < std::ssize(tasks); ++id) {
      states_[id].unmet = static_cast<int>(tasks[id].needs.size());
      for (const int need : tasks[id].needs) states_[need].users.push_back(id);
    }
    for (int id = static_cast<int>(tasks.size()) - 1; id >= 0; --id) {
      State& state = states_[id];
      if (tasks[id].is_collective) {
        state.serves = id;
      } else if (!tasks[id].is_matmul && state.users.size() == 1) {
        state.serves = states_[state.users.front()].serves;
      }
      if (state.unmet == 0) make_ready(id);
    }
  }

  std::vector<int> run() {
    while (order_.size() < tasks_.size()) place(choose());
    return std::move(order_);
  }

 private:
  struct State {
    std::vector<int> users;
    int unmet = 0;
    int serves = -1;  // The collective that it is, or only makes the operand of.
    double inputs_at = 0;
    double holding = 0;
    bool placed = false;
  };

  double ahead_bytes(int id) const { return states_[id].serves < 0 ? 0 : tasks_[states_[id].serves].prefetched_bytes; }

  void make_ready(int id) {
    if (tasks_[id].is_collective) {
      (ahead_bytes(id) > 0 ? prefetches_ : eager_).insert(id);
    } else {
      waiting_.emplace(states_[id].inputs_at, id);
    }
  }

  int choose() {
    for (; !waiting_.empty() && waiting_.begin()->first <= clock_; waiting_.erase(waiting_.begin())) {
      const int id = waiting_.begin()->second;
      (states_[id].serves < 0 ? runnable_ : ahead_bytes(id) > 0 ? prefetches_ : eager_).insert(id);
    }
    while (states_[first_unplaced_].placed) ++first_unplaced_;
    if (!eager_.empty()) return take_first(eager_);
    if (!prefetches_.empty()) {
      const int id = *prefetches_.begin();
      if (id == first_unplaced_ || held_ == 0 || held_ + ahead_bytes(id) <= budget_) return take_first(prefetches_);
    }
    if (!runnable_.empty()) return take_first(runnable_);
    clock_ = waiting_.begin()->first;
    return choose();
  }

  static int take_first(std::set<int>& ids) { return ids.extract(ids.begin()).value(); }

  void place(int id) {
    const Task& task = tasks_[id];
    State& state = states_[id];
    order_.push_back(id);
    state.placed = true;
    for (const int need : task.needs) held_ -= std::exchange(states_[need].holding, 0);
    held_ += state.holding = task.prefetched_bytes;
    double& lane = task.is_collective ? network_clock_ : clock_;
    lane = std::max({lane, clock_, state.inputs_at}) + task.seconds;
    for (const int user : state.users) {
      states_[user].inputs_at = std::max(states_[user].inputs_at, lane);
      if (--states_[user].unmet == 0) make_ready(user);
    }
  }

  const std::vector<Task>& tasks_;
  double budget_;
  std::vector<State> states_;
  std::vector<int> order_;
  std::set<int> eager_;
  std::set<int> prefetches_;
  std::set<int> runnable_;
  std::set<std::pair<double, int>> waiting_;
  int first_unplaced_ = 0;
  double clock_ = 0;
  double network_clock_ = 0;
  double held_ = 0;
};

}  // namespace

std::vector<int> hide_latency(const std::vector<Task>& tasks, double prefetch_budget) {
  return Scheduler(tasks, prefetch_budget).run();
}

}  // namespace podsim::compiler
