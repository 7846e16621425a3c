#pragma once

#include "models/workloads/hlo/graph/module_graph.h"

namespace podsim::hlo {

// The rough seconds of all of a graph's work, on no chip in particular. It only has to rank a conditional's branches.
double branch_weight(const ModuleGraph& graph);

}  // namespace podsim::hlo
