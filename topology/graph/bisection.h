#pragma once

#include "topology/graph/fabric.h"

namespace podsim {

// The bytes a second that can cross, one way, between two halves of a slice's chips.
//
// To find the narrowest halving is NP-hard, so this is the narrowest of a few, and an upper bound. It tries a cut
// across each axis. Off a torus it also tries, for some cables, the half of the chips that is nearer to one of its
// ends.
double bisection_bandwidth(const Fabric& fabric);

}  // namespace podsim
