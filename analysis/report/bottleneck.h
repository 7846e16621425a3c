#pragma once

#include <string>

#include "analysis/report/report.pb.h"

namespace podsim {

// One sentence, from the report's other findings.
std::string name_bottleneck(const Report& report, int critical_device);

}  // namespace podsim
