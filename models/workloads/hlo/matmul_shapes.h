#pragma once

#include "models/program/program.pb.h"
#include "models/workloads/hlo/module.h"

namespace podsim::hlo {

// The type that the MXU multiplies an HLO type in.
DataType matmul_type(std::string_view type, Warnings& warnings);

// A dot, ragged-dot or convolution as the MXU sees it. Its `flops` count only products of real elements.
Matmul matmul_of(const Module& module, const Computation& computation, const Instruction& instruction,
                 Warnings& warnings);

}  // namespace podsim::hlo
