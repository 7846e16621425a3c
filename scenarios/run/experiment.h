#pragma once

#include <memory>
#include <string>

#include "analysis/storage/spool.h"
#include "analysis/summary/summary.pb.h"
#include "engine/base/notices.h"
#include "models/pod/run/watch.h"
#include "scenarios/setup/resolved_scenario.h"

namespace podsim {

struct RunResult {
  Summary summary;
  Spool file;  // An HDF5 file, if one was asked for.
};

// A workload that is ready to run: one program, a stream of requests, or a pod's life.
// Errors name fields of the scenario.
class Experiment {
 public:
  virtual ~Experiment() = default;

  // The summary gets `notices` and those of the run. With `scenario_text`, the result has a file that holds it.
  virtual RunResult run(Notices notices, const std::string* scenario_text, const Watch& watch) const = 0;
};

// Warns of faults that would begin only after a run of this length has ended.
void warn_of_late_faults(const Pod& pod, Duration run_time, Notices& notices);

// The scenario must outlive the experiment.
std::unique_ptr<Experiment> prepare_program(const ResolvedScenario& resolved, Notices& notices);
std::unique_ptr<Experiment> prepare_serving(const ResolvedScenario& resolved, Notices& notices);
std::unique_ptr<Experiment> prepare_fleet(const ResolvedScenario& resolved);

}  // namespace podsim
