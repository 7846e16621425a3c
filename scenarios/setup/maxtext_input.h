#pragma once

#include <string>

#include "engine/base/notices.h"
#include "scenarios/setup/resolved_scenario.h"

namespace podsim {

// What becomes of a choice that the run leaves to MaxText's defaults.
enum class MaxTextDefaults : std::uint8_t { kFilledIn, kLeftOpen };

// Puts a transformer and its meshes in place of the draft's MaxText run. Errors name fields of the scenario.
void translate_maxtext(ScenarioDraft& draft, int devices, MaxTextDefaults defaults, InputFiles& files,
                       Notices& notices);

// The scenario's transformer as a config file for MaxText. Every InputError that it throws has its place.
std::string maxtext_config_of(const ResolvedScenario& resolved, Notices& notices);

}  // namespace podsim
