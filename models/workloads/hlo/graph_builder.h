#pragma once

#include "engine/base/notices.h"
#include "models/workloads/hlo/hlo.pb.h"
#include "models/workloads/hlo/module_graph.h"

namespace podsim::hlo {

// Errors are placed in the module's text, or name fields of `workload`.
ModuleGraph build_graph(const Module& module, const HloWorkload& workload, Notices& notices);

}  // namespace podsim::hlo
