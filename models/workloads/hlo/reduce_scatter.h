#pragma once

#include "engine/base/notices.h"
#include "models/workloads/hlo/group_table.h"

namespace podsim::hlo {

// Turns each all-reduce of which every device keeps only its own slice into the reduce-scatter that a TPU would run.
void recognise_reduce_scatters(ModuleGraph& graph, const GroupTable& groups, Notices& notices);

}  // namespace podsim::hlo
