#pragma once

#include <array>

#include "models/pod/result/time_category.h"

namespace podsim {

// The seconds of the mean device's ops that no model of podsim's gives.
struct GivenTime {
  std::array<double, kTimeCategories> stated{};  // Delays, and measured times.
  double unknown = 0;                            // Of kernels that are costed by their bytes alone.
};

}  // namespace podsim
