#pragma once

#include "analysis/report/report.pb.h"

namespace podsim {

// All but the changes in the scenario. Ops are matched by name, and the largest changes come first.
Diff compare(const Report& a, const Report& b);

}  // namespace podsim
