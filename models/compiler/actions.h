#pragma once

#include "models/compiler/passes/fusion.h"

namespace podsim::compiler {

// A kernel's ops, without their names or order. There is more than one only if it holds several matmuls.
std::vector<Op> actions(const Graph& graph, const Kernel& kernel);

std::int64_t whole_bytes(double bytes);

}  // namespace podsim::compiler
