#pragma once

#include <optional>

#include "engine/base/notices.h"
#include "models/program/program.pb.h"
#include "models/workloads/hlo/module/module.h"

namespace podsim::hlo {

// The work of a `triangular-solve` as one matmul. Nothing for another instruction, or for shapes that do not fit.
std::optional<Op> triangular_solve(const Computation& computation, const Instruction& solve, Notices& notices);

}  // namespace podsim::hlo
