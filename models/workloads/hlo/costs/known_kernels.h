#pragma once

#include <optional>
#include <string_view>

#include "engine/base/notices.h"
#include "models/program/program.pb.h"
#include "models/workloads/hlo/module/module.h"

// The ops that well-known kernels perform. Each gives nothing for another instruction, or for shapes that do not fit.
namespace podsim::hlo {

// A figure of a Pallas kernel's cost_estimate.
std::optional<double> estimated(const Instruction& call, std::string_view figure);

// The op that a `ragged-dot` or a well-known Pallas kernel performs, told from its names, shapes and attributes alone:
// splash, flash and ragged paged attention, the grouped matmuls of megablox and tokamax, and vLLM's quantised matmul.
// `causal` is the user's setting for masks that the module does not hold. Without it they are assumed, with a warning.
std::optional<Op> known_kernel(const Computation& computation, const Instruction& instruction,
                               std::optional<bool> causal, Notices& notices);

// A GPU dump's call of cuBLAS or cuDNN: a matmul, a convolution or attention.
std::optional<Op> gpu_library_call(const Module& module, const Computation& computation, const Instruction& call,
                                   Notices& notices);

// The work of a `triangular-solve` as one matmul.
std::optional<Op> triangular_solve(const Computation& computation, const Instruction& solve, Notices& notices);

}  // namespace podsim::hlo
