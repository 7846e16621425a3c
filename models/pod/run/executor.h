#pragma once

#include <cmath>
#include <functional>
#include <memory>

#include "models/pod/prepare/folded_plan.h"
#include "models/pod/result/observer.h"
#include "models/pod/result/run_record.h"
#include "models/pod/run/pod_resources.h"

namespace podsim {

// Called now and then with the share of ops that have ended. It may throw, to stop the run.
using Progress = std::function<void(double)>;

struct Watch {
  Progress progress;
  double deadline_s = HUGE_VAL;    // A run that is sure to take longer may be given up, with a PastDeadline.
  bool finds_highest_rate = true;  // Of serving under a target, which takes a dozen further runs.
};

class PastDeadline : public std::exception {};

// One run of a program, which goes on as whoever owns the engine steps it.
class Executor {
 public:
  virtual ~Executor() = default;

  virtual bool is_done() const = 0;

  // Why an engine with nothing left to do has not brought it to its end: who waits for what.
  virtual StuckError standstill() const = 0;

  // Once it is done. The record refers to the plan.
  virtual RunRecord take_record() = 0;
};

// Starts a program now, on an engine that it borrows through `resources`. These must be folded as the plan is; plans
// with `fold: false` always agree. All arguments must outlive the executor, and it must outlive the engine's last step
// unless it is done.
std::unique_ptr<Executor> start_program(const FoldedPlan& plan, PodResources& resources,
                                        RunObserver* observer = nullptr, const Watch& watch = {});

// Runs a program to its end, alone on an engine of its own. Throws a StuckError if it has no end.
RunRecord execute(const FoldedPlan& plan, RunObserver* observer = nullptr, const Watch& watch = {});

}  // namespace podsim
