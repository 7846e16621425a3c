#pragma once

#include "analysis/profiles/comparison.pb.h"
#include "scenarios/setup/scenario_draft.h"

namespace podsim {

// Predicts the ops of a scenario's profile on its system. `output` is a file that will be written, or empty.
Comparison compare_scenario(ScenarioDraft draft, const std::filesystem::path& output = {});

}  // namespace podsim
