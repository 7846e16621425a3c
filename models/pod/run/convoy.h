#pragma once

#include <utility>
#include <vector>

#include "engine/sim/engine.h"

namespace podsim {

// Flows on one route. They always have one rate, so the engine has one activity for them all, which ends with the first
// of them. A backlog then costs no more to share out than a single flow.
class Convoy {
 public:
  bool empty() const { return flows_.empty(); }

  void join(int flow, Work work, Engine& engine, Engine::Owner owner) {
    if (empty()) {
      route_.assign(work.demands.begin(), work.demands.end());
    } else {
      stop(engine);
    }
    flows_.add(flow, work.seconds);
    start(engine, owner);
  }

  // Call it when the activity has ended. Returns the flow that has arrived.
  int deliver(Engine& engine, Engine::Owner owner) {
    const int flow = flows_.first()->id;
    flows_.set_first_left(0);
    flows_.remove(flows_.first());
    if (!empty()) start(engine, owner);
    return flow;
  }

  // Stops it, and gives each flow with the seconds of work that it has left.
  std::vector<std::pair<int, double>> disband(Engine& engine) {
    stop(engine);
    std::vector<std::pair<int, double>> flows;
    for (; !empty(); flows_.remove(flows_.first())) flows.emplace_back(flows_.first()->id, flows_.first_left());
    return flows;
  }

 private:
  void stop(Engine& engine) {
    flows_.set_first_left(engine.remaining(activity_));
    engine.cancel(activity_);
  }

  void start(Engine& engine, Engine::Owner owner) {
    demands_ = route_;
    for (Demand& demand : demands_) demand.load *= flows_.size();
    activity_ = engine.start({}, {flows_.first_left(), demands_}, owner);
  }

  WorkCount flows_;
  std::vector<Demand> route_;
  std::vector<Demand> demands_;
  ActivityId activity_;
};

}  // namespace podsim
