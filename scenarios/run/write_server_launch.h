#pragma once

#include <string>

#include "engine/base/notices.h"
#include "scenarios/setup/resolved_scenario.h"

namespace podsim {

// What write_launch() does for a server. `resolved` is of the draft.
std::string write_server_launch(const ScenarioDraft& draft, const ResolvedScenario& resolved, Notices& notices);

// As in "2 slices of v5p 4x4x8, twisted".
std::string system_in_words(const ResolvedScenario& resolved);

}  // namespace podsim
