#pragma once

#include "models/program/program.pb.h"
#include "models/workloads/hlo/module.h"

namespace podsim::hlo {

// A dot, ragged-dot or convolution as the MXU sees it. Its `flops` count only products of real elements.
Matmul matmul_of(const Module& module, const Computation& computation, const Instruction& instruction,
                 Warnings& warnings);

}  // namespace podsim::hlo
