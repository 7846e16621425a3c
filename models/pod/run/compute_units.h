#pragma once

#include <array>
#include <optional>
#include <vector>

#include "engine/sim/engine.h"
#include "models/pod/prepare/folded_run.h"
#include "models/pod/run/time_ledger.h"

namespace podsim {

// The unit that an op needs longest: matrix, vector or memory.
State what_bounds(const OpCost& cost, const Calibration& calibration);

// Each row's cores. The TensorCore runs one op at a time, the earliest ready; the SparseCores do the same for look-ups,
// and the DMA engine for background copies.
class ComputeUnits {
 public:
  struct Job {
    Duration ready;
    std::int64_t number;  // In the row's program order, which breaks ties.
    int instance;         // The executor's.
    int step;
  };
  struct Started {
    int instance;
    bool has_queued;
    int core;
  };

  ComputeUnits(const FoldedRun& run, Engine& engine, TimeLedger& times);

  int cores() const { return static_cast<int>(cores_.size()); }
  int core_of(int row, const Step& step) const;

  void enqueue(int row, const Job& job);
  void finish(int core);

  // Starts the next op on some idle core. Call it only when all that becomes ready at this instant has been enqueued.
  std::optional<Started> start_next();

  // What the ops that the row's TensorCore has yet to start would take with nothing beside them.
  double least_seconds_left(int row);

  // Adds the seconds that each unit works over the whole run.
  void add_busy_seconds(std::vector<double>& by_resource) const;

 private:
  struct Core {
    std::vector<Job> waiting;  // A heap.
    std::array<Demand, kUnits> demands{};
    std::optional<State> doing;
    bool has_begun = false;
    double seconds_begun = 0;
    std::optional<double> seconds_in_all;
  };

  void start(int id, const Job& job);

  const FoldedRun& run_;
  Engine& engine_;
  TimeLedger& times_;
  double lag_;  // Of the slowest slice, as a share of an op's time.
  std::vector<Core> cores_;
  std::vector<int> touched_;
};

}  // namespace podsim
