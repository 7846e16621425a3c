#pragma once

#include <string>
#include <vector>

#include "models/program/program.pb.h"

namespace podsim {

// Independent transfers, each of which starts at its own time. `lines` has the line of each in `file`. Adaptive routing
// must see the links as each starts, which needs them as one `flows` op.
Program lower_traffic(Flows::Table table, const std::vector<int>& lines, const std::string& file, bool is_adaptive);

}  // namespace podsim
