#pragma once

#include <optional>

#include "engine/base/notices.h"
#include "models/program/program.pb.h"
#include "models/workloads/hlo/module/module.h"

namespace podsim::hlo {

// The op that a GPU dump's call of cuBLAS or cuDNN performs: a matmul, a convolution or attention.
std::optional<Op> gpu_library_call(const Module& module, const Computation& computation, const Instruction& call,
                                   Notices& notices);

}  // namespace podsim::hlo
