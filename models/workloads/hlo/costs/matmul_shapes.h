#pragma once

#include "engine/base/notices.h"
#include "models/program/program.pb.h"
#include "models/workloads/hlo/module/module.h"

namespace podsim::hlo {

// The type that the MXU multiplies an HLO type in.
DataType matmul_type(std::string_view type, Notices& notices);

// A dot, ragged-dot or convolution as the MXU sees it: a convolution op if it has a real window, and else a matmul. Its
// `flops` count only products of real elements.
Op product_op(const Module& module, const Instruction& instruction, const ValueShape& lhs, const ValueShape& rhs,
              Notices& notices);

}  // namespace podsim::hlo
