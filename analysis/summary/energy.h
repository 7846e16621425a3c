#pragma once

#include <optional>

#include "analysis/summary/summary.pb.h"
#include "engine/base/errors.h"
#include "models/chips/chip.pb.h"

namespace podsim {

// A device's share of its chip's power; hosts, switches and cooling are left out:
//
//   watts = idle + (peak - idle) x (0.7 MXU + 0.1 vector unit + 0.2 HBM), each unit by its busy share
//
// The three weights are assumed. The rule is linear, so it turns busy seconds into joules as well.
double device_energy(const Chip& chip, double elapsed, double mxu, double vpu, double hbm);

// USD a chip-hour, if there is such a price.
std::optional<double> chip_price(const Chip& chip, Billing::Pricing pricing, Warnings& warnings);

void warn_of_estimated_power(const Chip& chip, Warnings& warnings);

}  // namespace podsim
