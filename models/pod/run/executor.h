#pragma once

#include <cmath>
#include <functional>

#include "models/pod/outcome.h"
#include "models/pod/prepare/folded_run.h"
#include "models/pod/run/observer.h"

namespace podsim {

// Called now and then with the share of ops that have ended. It may throw, to stop the run.
using Progress = std::function<void(double)>;

struct Watch {
  Progress progress;
  double deadline_s = HUGE_VAL;  // A run that is sure to end later may be given up, with a PastDeadline.
};

class PastDeadline : public std::exception {};

// Runs a program to its end. Throws a StuckError, naming who waits for what, if it has none.
Outcome execute(const FoldedRun& run, RunObserver* observer = nullptr, const Watch& watch = {});

// How long a unit of the mean device was busy, at its nominal rate.
double mean_busy_seconds(const FoldedRun& run, const Outcome& outcome, Unit unit);

}  // namespace podsim
