#pragma once

#include "engine/base/notices.h"
#include "models/chips/device_model.h"

// Weights that stay in a chip's `weight_memory` from one run to the next, and so are not read from HBM.
namespace podsim {

// The share of a program's weights that stays there. Training changes its weights in every step, so there it is 0.
double resident_share(const Program& program, const DeviceModel& device, Notices& notices);

// A kernel's cost, when that share of its weights does not cross HBM.
OpCost with_resident_weights(OpCost cost, const Op& op, double share, const DeviceModel& device);

}  // namespace podsim
