#pragma once

#include "models/compiler/tasks.h"

namespace podsim::compiler {

// Writes out the schedules of a graph's regions, with their waits and their buffers.
Program emit(const Graph& graph, IdVector<RegionId, Schedule> schedules);

}  // namespace podsim::compiler
