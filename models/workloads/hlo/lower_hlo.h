#pragma once

#include "engine/base/notices.h"
#include "models/compiler/compile.h"
#include "models/workloads/data_parallel.h"
#include "models/workloads/hlo/hlo.pb.h"
#include "models/workloads/hlo/module/module.h"
#include "topology/graph/fabric.h"

namespace podsim {

bool is_partitioned(const hlo::Module& module);

// The program that a partitioned HLO module stands for. Errors are placed in its file, or name fields of `workload`.
ShardedStep lower_hlo(const hlo::Module& module, const HloWorkload& workload, const DeviceModel& device,
                      const Fabric& fabric, Notices& notices, const compiler::Options& options = {});

}  // namespace podsim
