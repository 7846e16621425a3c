#pragma once

#include <cstdint>

#include "engine/sim/time.h"
#include "models/serving/costs/step_cost.h"

namespace podsim::serving {

struct StepRecord {
  Duration start{};
  Duration end{};
  int replica = 0;
  int prefill_tokens = 0;  // Of all ranks, without padding.
  int decode_tokens = 0;
};

struct ReplicaState {
  int waiting = 0;
  int running = 0;
  std::int64_t cache_bytes = 0;  // On each device of the fullest rank.
};

// Hears what the replicas do. Time never falls between calls, and listening changes no result.
class Observer {
 public:
  virtual ~Observer() = default;

  // A stage begins work of this cost. A cost of zero means that it has stopped.
  virtual void stage_works(Duration now, int row, const StepCost& cost) = 0;
  virtual void replica_holds(Duration now, int replica, const ReplicaState& state) = 0;
  virtual void step_ended(const StepRecord& step) = 0;
};

}  // namespace podsim::serving
