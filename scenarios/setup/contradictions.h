#pragma once

#include "engine/base/errors.h"
#include "engine/base/notices.h"
#include "models/pod/pod.h"
#include "scenarios/scenario.pb.h"
#include "scenarios/setup/front_ends.h"

namespace podsim {

// Warns of figures that can each be right, but not together. Those that no run could follow are errors of their models.
void warn_of_contradictions(const Scenario& scenario, const Pod& pod, const LoweredWorkload& lowered, Notices& notices);

}  // namespace podsim
