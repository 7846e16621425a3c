#pragma once

#include <vector>

#include "models/workloads/hlo/module/module.h"

namespace podsim::hlo {

// For each instruction of each computation, whether it is an array that is made from the device's own id.
std::vector<std::vector<bool>> find_device_indices(const Module& module);

}  // namespace podsim::hlo
