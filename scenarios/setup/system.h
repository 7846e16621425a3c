#pragma once

#include <memory>

#include "engine/base/notices.h"
#include "models/pod/pod.h"
#include "scenarios/input/files.h"
#include "scenarios/scenario.pb.h"

namespace podsim {

// Warns of a torus that cannot be rented as one slice.
void warn_of_unreal(const Pod& pod, Notices& notices);

// The file of a system's `chip`. That of a built-in chip has only its `base`.
ChipFile chip_as_written(const std::string& name, InputFiles& files);

// The stack that the scenario names, or the default. Errors name fields of the scenario.
Stack choose_stack(const Scenario& scenario, InputFiles& files, Notices& notices);

// Builds the hardware, and fills in the chip, shape and wraparound that `system` left to defaults.
// Errors name fields of `system`.
std::unique_ptr<Pod> build_pod(System& system, InputFiles& files, Notices& notices, const Stack& stack = {});

}  // namespace podsim
