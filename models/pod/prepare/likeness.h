#pragma once

#include "models/pod/prepare/exchanges.h"
#include "topology/symmetry/symmetry.h"

namespace podsim {

// All that could set devices, links and parties apart: the steps that they run, faults, and traffic.
// The problem refers to the phases of `exchanges`.
SymmetryProblem pose_symmetry(const Pod& pod, const Exchanges& exchanges, const Classes& roles, bool devices_differ);

// How long the busiest link of a phase takes for each byte of size, at its nominal rate, and which link that is.
std::pair<double, const Link*> slowest_link(const Fabric& fabric, const Phase& phase);

}  // namespace podsim
