#pragma once

#include "models/workloads/hlo/module/module.h"

namespace podsim::hlo {

// The bytes of one device's gradients: those of the floating-point arguments that the step returns updated, without the
// optimizer's moments. Zero if its metadata shows that it has no backward pass.
double gradient_bytes(const Module& module);

// What a training step must save: the arguments that it returns updated, with each shard counted once. One without a
// sharding is taken to be split over all devices if the step gathers or scatters anything, and else to be replicated.
struct SavedState {
  double bytes = 0;  // Over all devices. Zero if the module's metadata shows that it has no backward pass.
  bool is_assumed = false;
};
SavedState saved_state(const Module& module, int devices);

}  // namespace podsim::hlo
