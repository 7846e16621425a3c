#pragma once

#include <optional>

#include "models/pod/prepare/folded_plan.h"
#include "models/pod/result/observer.h"
#include "models/pod/result/run_record.h"
#include "models/pod/run/steps.h"
#include "models/pod/run/watch.h"

namespace podsim {

// The executor for many distinct devices. Kernels have priority on HBM, so a device's time between two waits is a sum.
// Each device runs ahead of the clock until it needs communication that has not ended, and only that is on the engine.
// It gives the general executor's result, or nothing if so much is under way at once that the general one is faster.
std::optional<RunRecord> run_ahead(const FoldedPlan& plan, const Steps& steps, RunObserver* observer,
                                   const Watch& watch);

}  // namespace podsim
