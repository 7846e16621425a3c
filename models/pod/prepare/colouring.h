#pragma once

#include "models/pod/prepare/traffic_planner.h"
#include "topology/symmetry/symmetry.h"

namespace podsim {

// The first colours for colour refinement: all that could set devices, links and communicators apart, which is the ops
// that they run, their faults and their traffic. The problem refers to the planner's phases.
SymmetryProblem initial_colouring(const Pod& pod, const Communicators& communicators, const TrafficPlanner& planner,
                                  const Classes& program_classes, bool devices_differ);

}  // namespace podsim
