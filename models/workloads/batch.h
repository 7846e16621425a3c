#pragma once

#include <cstdint>
#include <string>

#include "models/chips/device_model.h"

namespace podsim {

void check_one_batch(bool has_batch, bool has_batch_per_device);

// The batch divided by `ways`. Throws, naming `field` and the nearest batches that work, unless it divides evenly.
std::int64_t split_batch(std::int64_t batch, std::int64_t ways, const std::string& field, const std::string& over);

// Throws, naming `field`, if the chip has no floating point to train with.
void check_can_train(const Chip& chip, const std::string& field);

}  // namespace podsim
