#pragma once

#include <string>
#include <vector>

#include "engine/sim/engine.h"
#include "models/pod/prepare/folded_run.h"

namespace podsim {

// Gives the engine the run's resources, each at the share of its nominal rate that is sustained.
void add_resources(const FoldedRun& run, Engine& engine);

// Sets the capacity of everything that has faults to what it is now.
void apply_faults(const FoldedRun& run, Engine& engine);

// A line for each chip that is dead at this time.
std::vector<std::string> dead_chips(const Pod& pod, Duration time);

}  // namespace podsim
