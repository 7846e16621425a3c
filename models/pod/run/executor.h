#pragma once

#include <cmath>
#include <functional>
#include <map>

#include "models/pod/prepare/folded_plan.h"
#include "models/pod/result/observer.h"
#include "models/pod/result/run_record.h"
#include "models/pod/run/guest.h"

namespace podsim {

// Called now and then with the share of ops that have ended. It may throw, to stop the run.
using Progress = std::function<void(double)>;

struct Watch {
  Progress progress;
  double deadline_s = HUGE_VAL;    // A run that is sure to take longer may be given up, with a PastDeadline.
  bool finds_highest_rate = true;  // Of serving under a target, which takes a dozen further runs.
};

class PastDeadline : public std::exception {};

// Runs a program, or jobs, to the end on a new engine. Throws a StuckError if there is no end. `guests` are by job.
RunRecord execute(const FoldedPlan& plan, RunObserver* observer = nullptr, const Watch& watch = {},
                  const std::map<int, Guest*>& guests = {});

}  // namespace podsim
