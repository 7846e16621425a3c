#pragma once

#include "engine/base/notices.h"
#include "models/pod/pod.h"
#include "scenarios/scenario.pb.h"
#include "scenarios/setup/front_ends.h"

namespace podsim {

// Warns of fields that are each valid, but contradict one another. The models themselves refuse those that cannot run.
void warn_of_contradictions(const Scenario& scenario, const Pod& pod, const LoweredWorkload& lowered, Notices& notices);

}  // namespace podsim
