#pragma once

#include <optional>

#include "models/workloads/hlo/module/module.h"

// XLA writes any op X asynchronously as X-start, X-update and X-done, or as async-start with a computation.
namespace podsim::hlo {

// An -update may bring further operands, and it or the -done the result's shape. This makes the first op of each chain
// that has all of its operands the -start, with the whole shape.
void bind_late_operands(Computation& computation);

// Which element of a -start's tuple is the result. Nothing for the plain all-reduce-start, which returns only that.
std::optional<std::size_t> result_index(const Instruction& start);

// The shape of the result, or of the whole tuple if it lacks that element.
const ValueShape& result_of_start(const Instruction& start);

// The op that a -start runs.
Instruction started_op(const Instruction& start);

}  // namespace podsim::hlo
