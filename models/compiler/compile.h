#pragma once

#include "models/chips/device_model.h"
#include "models/compiler/graph.h"

namespace podsim::compiler {

// Fuses, schedules and writes out a graph, with each buffer allocated before its writer and freed after its last
// reader.
Program compile(const Graph& graph, const DeviceModel& device);

}  // namespace podsim::compiler
