#pragma once

#include "models/program/program.pb.h"
#include "models/workloads/profile/lone_instruction.h"

namespace podsim {

// The compiler's counts for an op, over all the cores that share it.
struct StaticCounts {
  double flops = 0;
  double bytes = 0;
};

// The op that a fusion stands for, where the profile lacks its body. The arrays say what moves, and the counts say how
// much of them is read and how much arithmetic is done.
Op bodiless_fusion(const LoneInstruction& lone, std::string_view category, const StaticCounts& counts);

}  // namespace podsim
