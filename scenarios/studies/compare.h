#pragma once

#include "analysis/profiles/comparison.pb.h"
#include "scenarios/setup/scenario_draft.h"

namespace podsim {

// Predicts the ops of a scenario's profile on its system.
Comparison compare_scenario(ScenarioDraft draft);

}  // namespace podsim
