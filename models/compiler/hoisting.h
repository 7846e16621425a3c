#pragma once

#include "models/compiler/tasks.h"

namespace podsim::compiler {

// Moves a task ahead of a loop that it does not depend on, if that frees a temporary array of at least `least_bytes`
// and leaves one of at most half the size. XLA's scheduler does so to save memory, as with the logits, whose last
// reader JAX writes after the backward pass. The tasks are numbered anew, in their new order.
void hoist_last_readers(Schedule& schedule, double least_bytes);

}  // namespace podsim::compiler
