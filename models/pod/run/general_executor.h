#pragma once

#include <map>

#include "models/pod/prepare/folded_plan.h"
#include "models/pod/result/observer.h"
#include "models/pod/result/run_record.h"
#include "models/pod/run/guest.h"
#include "models/pod/run/watch.h"

namespace podsim {

// The executor for any program. Every op of every class of devices is an activity on the engine.
RunRecord run_one_by_one(const FoldedPlan& plan, RunObserver* observer, const Watch& watch,
                         const std::map<int, Guest*>& guests);

}  // namespace podsim
