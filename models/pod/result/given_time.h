#pragma once

#include <array>

#include "models/pod/result/time_category.h"

namespace podsim {

// The seconds of the mean device's ops that the program states and podsim does not predict: delays, and measured times.
// In the order of TimeCategory.
using GivenTime = std::array<double, kTimeCategories>;

}  // namespace podsim
