#pragma once

#include "models/pod/run/steps.h"
#include "models/pod/run/watch.h"

namespace podsim {

// The executor for many distinct devices. Kernels have priority on HBM, so a device's time between two waits is a sum.
// Each device runs ahead of the clock until it needs communication that has not ended, and only that is on the engine.
// It gives the general executor's result, but nothing can observe it.
RunRecord run_ahead(const FoldedPlan& plan, const Steps& steps, const Watch& watch);

}  // namespace podsim
