#pragma once

#include <string>
#include <vector>

#include "models/program/program.pb.h"

namespace podsim {

// Past this many rows, a table is one op. An op for each row would take a kilobyte.
inline constexpr int kMostRowsAsOps = 10'000;

// Independent transfers, each of which starts at its own time. `lines` has the line of each in `file`. Adaptive routing
// must see the links as each starts, which needs them as one `flows` op.
Program lower_traffic(Flows::Table table, const std::vector<int>& lines, const std::string& file, bool is_adaptive);

}  // namespace podsim
