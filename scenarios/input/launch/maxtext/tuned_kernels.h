#pragma once

#include "models/chips/device_model.h"
#include "models/workloads/transformer/step.h"

namespace podsim {

// The step's kernels, with real blocks and tiles in place of "well tuned": the fastest for the ops of its program,
// among those that MaxText accepts.
Stack::Training tuned_kernels(const TransformerStep& step, const Program& program, const DeviceModel& device);

}  // namespace podsim
