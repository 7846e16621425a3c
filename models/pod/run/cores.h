#pragma once

#include <array>
#include <optional>
#include <vector>

#include "engine/sim/engine.h"
#include "models/pod/prepare/folded_plan.h"
#include "models/pod/run/event_tag.h"
#include "models/pod/run/kernel_run.h"
#include "models/pod/run/time_ledger.h"

namespace podsim {

using CoreId = Id<struct CoreTag>;

// The parts of each device that run kernels: its TensorCore, its SparseCores and its DMA engine. Each runs one kernel
// at a time, the one that became ready first.
class Cores {
 public:
  struct Kernel {
    Duration ready;
    std::int64_t number;  // In the device's program order, which breaks ties.
    IssuedOpId issued;
    OpId op;
  };
  struct Started {
    IssuedOpId issued;
    bool has_queued;
    CoreId core;
  };

  // The executor is told when a kernel ends.
  Cores(const FoldedPlan& plan, Actor& executor, TimeLedger& times);

  int count() const { return cores_.end_id(); }
  static CoreId core_of(DeviceClassId device, OpRunner runner);

  void enqueue(DeviceClassId device, const Kernel& kernel);
  void finish(CoreId id);

  // Starts the next kernel on some idle core. Call it only when all that becomes ready at this instant is enqueued.
  std::optional<Started> start_next();

  // What the kernels that the device's TensorCore has yet to start would take with nothing beside them.
  double least_seconds_left(DeviceClassId device);

 private:
  struct Core {
    std::vector<Kernel> waiting;  // A heap.
    std::array<Demand, kUnits> demands{};
    std::optional<TimeCategory> doing;
    bool has_begun = false;
    Jitter jitter;
    double seconds_begun = 0;
    std::optional<double> seconds_in_all;
  };

  void start(CoreId id, const Kernel& kernel);

  const FoldedPlan& plan_;
  Actor& executor_;
  TimeLedger& times_;
  IdVector<CoreId, Core> cores_;
  std::vector<CoreId> touched_;
};

}  // namespace podsim
