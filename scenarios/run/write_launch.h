#pragma once

#include <string>

#include "engine/base/notices.h"
#include "scenarios/input/launch/maxtext/settings.h"
#include "scenarios/setup/scenario_draft.h"

namespace podsim {

// The script or the config file with which MaxText runs the scenario's training step, or the script with which vLLM
// runs its server. It simulates both the scenario and what it wrote, to compare them, and adds the scenario's notices.
// Throws an InputError, with its place, if the stack would refuse the job or run another one.
std::string write_launch(const ScenarioDraft& draft, LaunchForm form, Notices& notices);

}  // namespace podsim
