#pragma once

#include <string>
#include <string_view>

#include "models/compiler/compile.h"
#include "models/workloads/hlo/hlo.pb.h"
#include "models/workloads/hlo/module.h"
#include "topology/graph/fabric.h"

namespace podsim {

bool is_partitioned(const hlo::Module& module);

// The program that a partitioned HLO module stands for. Errors are placed in `file`, or name fields of `workload`.
Program lower_hlo(std::string_view text, const std::string& file, const HloWorkload& workload,
                  const DeviceModel& device, const Fabric& fabric, const compiler::Options& options = {});

// The same, from a module that has been read already.
Program lower_module(const hlo::Module& module, const HloWorkload& workload, const DeviceModel& device,
                     const Fabric& fabric, const compiler::Options& options = {});

}  // namespace podsim
