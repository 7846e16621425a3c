#pragma once

#include <functional>
#include <map>

#include "models/pod/prepare/folded_plan.h"
#include "models/pod/result/observer.h"
#include "models/pod/result/run_record.h"
#include "models/pod/run/guest.h"
#include "models/pod/run/watch.h"

namespace podsim {

// Gives an observer that has heard nothing yet, or null. A run asks again if it starts over on the other executor.
using NewObserver = std::function<RunObserver*()>;

// Runs a program, or jobs, to the end on a new engine. Throws a StuckError if there is no end. `guests` are by job.
RunRecord execute(const FoldedPlan& plan, const NewObserver& new_observer = {}, const Watch& watch = {},
                  const std::map<int, Guest*>& guests = {});

}  // namespace podsim
