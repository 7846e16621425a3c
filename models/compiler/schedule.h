#pragma once

#include "models/compiler/tasks.h"

namespace podsim::compiler {

// Whether a task is an asynchronous transfer into a new buffer, which it holds until its readers have run.
bool is_prefetch(const Task& task);

// Reorders tasks to hide transfers behind compute, as XLA's latency-hiding scheduler does. Each asynchronous transfer
// is issued as soon as its operand can be made, but gathers and reloads only up to `prefetch_budget` bytes ahead.
// While the next op would wait for a transfer, later ops that need not wait go first. Nothing moves across a loop.
void hide_latency(Schedule& schedule, double prefetch_budget);

}  // namespace podsim::compiler
