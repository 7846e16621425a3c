#pragma once

#include "engine/base/notices.h"
#include "models/workloads/hlo/graph/module_graph.h"
#include "models/workloads/hlo/hlo.pb.h"

namespace podsim::hlo {

// Errors are placed in the module's text, or name fields of `workload`.
ModuleGraph build_graph(const Module& module, const HloWorkload& workload, Notices& notices);

}  // namespace podsim::hlo
