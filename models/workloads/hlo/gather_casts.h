#pragma once

#include "models/workloads/hlo/module_graph.h"

namespace podsim::hlo {

// Where gathered weights are only cast to a narrower type, XLA casts the shards first, and gathers fewer bytes. An
// embedding table is left alone, since only the rows that are looked up need the cast.
void narrow_gathers(ModuleGraph& graph);

}  // namespace podsim::hlo
