#pragma once

#include "models/workloads/hlo/module/module.h"

namespace podsim::hlo {

// The bytes of one device's gradients: those of the floating-point arguments that the step returns updated, without the
// optimizer's moments. Zero if its metadata shows that it has no backward pass.
double gradient_bytes(const Module& module);

// What a training step must save: the arguments that it returns updated, with each shard counted once.
struct SavedState {
  double bytes = 0;            // Over all devices. Zero if the module's metadata shows that it has no backward pass.
  bool has_shardings = false;  // An argument without one is taken to be the same on all devices.
};
SavedState saved_state(const Module& module);

}  // namespace podsim::hlo
