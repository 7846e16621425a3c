#pragma once

#include <functional>
#include <queue>
#include <utility>
#include <vector>

#include "engine/sim/engine.h"

namespace podsim {

// Flows on one route. They always have one rate, so the engine has one activity for them all, which ends with the first
// of them. A backlog then costs no more to share out than a single flow.
class Convoy {
 public:
  bool empty() const { return marks_.empty(); }

  void join(int flow, Work work, Engine& engine, Engine::Owner owner) {
    if (empty()) {
      route_.assign(work.demands.begin(), work.demands.end());
      done_ = 0;
    } else {
      done_ = marks_.top().first - engine.remaining(activity_);
      engine.cancel(activity_);
    }
    marks_.emplace(done_ + work.seconds, flow);
    start(engine, owner);
  }

  // Call it when the activity has ended. Returns the flow that has arrived.
  int deliver(Engine& engine, Engine::Owner owner) {
    const auto [mark, flow] = marks_.top();
    marks_.pop();
    done_ = mark;
    if (!empty()) start(engine, owner);
    return flow;
  }

 private:
  using Mark = std::pair<long double, int>;  // The work that each has done when this flow ends.

  void start(Engine& engine, Engine::Owner owner) {
    demands_ = route_;
    for (Demand& demand : demands_) demand.load *= static_cast<double>(marks_.size());
    activity_ = engine.start({}, {static_cast<double>(marks_.top().first - done_), demands_}, owner);
  }

  std::priority_queue<Mark, std::vector<Mark>, std::greater<>> marks_;
  long double done_ = 0;
  std::vector<Demand> route_;
  std::vector<Demand> demands_;
  ActivityId activity_;
};

}  // namespace podsim
