#pragma once

#include "models/program/program.pb.h"
#include "models/stacks/stack.pb.h"
#include "models/workloads/transformer/transformer.pb.h"
#include "topology/placement/placement.h"

namespace podsim::rl {

struct WeightSync {
  const Placement& system;  // These three are on the whole system.
  const Placement& trainer;
  const Placement& sampler;
  int slices;              // The sampler's.
  double bytes;            // Of one copy of what is sent.
  double bytes_on_device;  // The weights that each of the sampler's devices receives.
  double spare_bytes;      // The room that its freed KV cache leaves for them.
  double conversion_s;     // The stack's time to convert the arrays, one by one.
};

// The stack's own time for a sync of these weights, which the trainer has in bf16 whatever the sampler keeps.
double conversion_seconds(const Architecture& model, const ModelChoice& choice, const Server& server);

// A program for the whole system. Its job must follow the sampler's and the trainer's.
Program sync_program(const WeightSync& sync);

}  // namespace podsim::rl
