#pragma once

#include "engine/base/errors.h"
#include "models/program/ops.h"

// For the workloads that have `total_tokens` and `checkpoints`. Errors name their fields.
namespace podsim {

inline void check_checkpoints(const Checkpoints& checkpoints) {
  if (checkpoints.has_every() && checkpoints.has_every_steps())
    throw InputError("checkpoints", "the work between checkpoints is given twice", "keep `every` or `every_steps`");
}

// Whether the whole run of a training step saves its state, and can fail.
template <typename Work>
bool takes_checkpoints(const Work& work, bool is_ideal) {
  return work.has_total_tokens() && (!is_ideal || work.has_checkpoints());
}

inline Checkpoints with_default_size(Checkpoints checkpoints, double state_bytes) {
  if (!checkpoints.has_size()) checkpoints.set_size(ops::whole(state_bytes));
  return checkpoints;
}

}  // namespace podsim
