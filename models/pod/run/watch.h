#pragma once

#include <cmath>
#include <exception>
#include <functional>

namespace podsim {

// Called now and then with the share of ops that have ended. It may throw, to stop the run.
using Progress = std::function<void(double)>;

struct Watch {
  Progress progress;
  double deadline_s = HUGE_VAL;    // A run that is sure to take longer may be given up, with a PastDeadline.
  bool finds_highest_rate = true;  // Of serving under a target, which takes a dozen further runs.
};

class PastDeadline : public std::exception {};

}  // namespace podsim
