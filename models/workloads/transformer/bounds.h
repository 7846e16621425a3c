#pragma once

#include "models/pod/pod.h"
#include "models/workloads/transformer/step.h"

namespace podsim {

// Lower bounds on a step's time and memory, on any healthy fabric of its chip.
struct StepBounds {
  double seconds = 0;
  double hbm_bytes = 0;
};

// `ici_inflow` is the most that a chip can take in over ICI each second; infinite where other paths exist.
StepBounds least_of_step(const TransformerStep& step, const Pod& pod, double ici_inflow);

}  // namespace podsim
