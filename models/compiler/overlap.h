#pragma once

#include "models/compiler/tasks.h"

// What XLA does to overlap transfers with compute, beyond putting ops in a good order.
namespace podsim::compiler {

// A collective matmul works on the rows that have arrived while the others travel. Only one shard's rows are then left
// for after an all-gather of activations, or needed before a reduce-scatter. Each shard is a matmul of its own, which
// reads the weights again. A collective joins one matmul only.
void form_collective_matmuls(Schedule& schedule);

// Starts each of a loop's reloads from the host in the trip before, unless it needs the loop's own work.
void pipeline_reloads(const Graph& graph, Schedule& schedule);

// Where a loop's matmuls wait for their weights and its collectives leave HBM idle, as in decoding, the weights that
// fit are copied into on-chip memory in the background, and then the cache if it fits too.
void preload(Schedule& schedule, const DeviceModel& device, bool takes_cache);

// Makes the first reader of each overlapped transfer wait for this share of its time. With no reader, the next op
// waits.
void add_late_waits(Schedule& schedule, double share);

}  // namespace podsim::compiler
