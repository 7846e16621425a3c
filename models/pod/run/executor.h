#pragma once

#include <cmath>
#include <functional>

#include "models/pod/prepare/folded_plan.h"
#include "models/pod/result/observer.h"
#include "models/pod/result/run_record.h"

namespace podsim {

// Called now and then with the share of ops that have ended. It may throw, to stop the run.
using Progress = std::function<void(double)>;

struct Watch {
  Progress progress;
  double deadline_s = HUGE_VAL;    // A run that is sure to take longer may be given up, with a PastDeadline.
  bool finds_highest_rate = true;  // Of serving under a target, which takes a dozen further runs.
};

class PastDeadline : public std::exception {};

// Runs a program to its end, alone on an engine of its own. Throws a StuckError if it has no end.
RunRecord execute(const FoldedPlan& plan, RunObserver* observer = nullptr, const Watch& watch = {});

}  // namespace podsim
