#pragma once

#include <optional>

#include "models/chips/device_model.h"

namespace podsim {

// What an op asks of one device's units; nothing if it is no kernel. Errors name fields of the op's action.
std::optional<OpCost> kernel_cost(const Op& op, const DeviceModel& device, Warnings& warnings);

}  // namespace podsim
