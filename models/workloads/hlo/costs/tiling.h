#pragma once

#include "models/compiler/graph.h"
#include "models/workloads/hlo/module/module.h"

// What an array's tiles cost the vector unit. A register has 8 sublanes of 128 lanes, and holds one tile at most.
namespace podsim::hlo {

// The places in registers that each number takes. It is above 1 where tiles are padded, or have under 8 rows.
double register_spread(const ValueShape& array);

// The work of moving an array's numbers into another layout. `order` is a transpose's, and else empty.
compiler::Work relayout_work(const ValueShape& from, const ValueShape& to, const std::vector<std::int64_t>& order = {});

}  // namespace podsim::hlo
