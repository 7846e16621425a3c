#pragma once

#include "models/workloads/transformer/step.h"
#include "scenarios/input/launch/launch.h"
#include "scenarios/input/launch/maxtext/objections.h"
#include "topology/placement/placement.h"

namespace podsim {

// On a command line, keys can replace those of the model's file, and rules add to the usual ones. In a config they
// cannot.
enum class LaunchForm : std::uint8_t { kCommand, kConfig };

// The keys that make MaxText run this step. Objections that arise only while writing them are added to `objections`.
// Kernel blocks that the step does not give are left to MaxText's defaults.
Launch maxtext_launch_of(const TransformerStep& step, const Placement& placement, LaunchForm form,
                         std::vector<Objection>& objections);

}  // namespace podsim
