#pragma once

#include "models/chips/device_model.h"
#include "models/workloads/hlo/group_table.h"

namespace podsim::hlo {

// Fuses, schedules and writes out a graph, with each buffer allocated before its writer and freed after its last
// reader.
Program emit_program(const Module& module, const Graph& graph, const GroupTable& groups, const DeviceModel& device);

}  // namespace podsim::hlo
