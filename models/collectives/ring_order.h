#pragma once

#include <vector>

#include "topology/graph/fabric.h"

namespace podsim {

// The chips of one domain in an order for a ring, with as many neighbours next to each other as can be found.
// Where two are not neighbours, the hop between them is routed like any message.
std::vector<ChipId> ring_order(const Fabric& fabric, std::vector<ChipId> chips);

}  // namespace podsim
