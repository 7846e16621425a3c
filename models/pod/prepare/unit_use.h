#pragma once

#include <array>

#include "models/kernels/kernel_cost.h"
#include "models/pod/folding.h"
#include "models/pod/result/time_category.h"

namespace podsim {

// The weight of a collective or a background copy against a kernel, where they share HBM. It is next to nothing, which
// gives the kernel priority.
constexpr double kHbmWeight = 1e-9;

// How long each is busy, in the order of Unit.
inline std::array<double, kUnits> seconds_by_unit(const OpCost& cost) {
  return {cost.mxu_seconds, cost.vpu_seconds, cost.hbm_seconds, cost.lookup_seconds};
}

// The share of its nominal rate that each sustains.
inline std::array<double, kUnits> unit_efficiencies(const Calibration& calibration) {
  return {calibration.mxu_efficiency(), calibration.vpu_efficiency(), calibration.hbm_efficiency(), 1, 1, 1};
}

inline TimeCategory time_category(const OpCost& cost, const DeviceModel& device) {
  static_assert(static_cast<int>(Bound::kOverhead) == static_cast<int>(TimeCategory::kOverhead));
  return static_cast<TimeCategory>(what_bounds(cost, device));
}

}  // namespace podsim
