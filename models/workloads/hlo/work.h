#pragma once

#include "models/workloads/hlo/opcodes.h"

namespace podsim::hlo {

// What an instruction asks of the vector unit, for `elements` elements.
compiler::Work work_of(const Computation& computation, const Instruction& instruction, const OpcodeTraits& traits,
                       double elements);

}  // namespace podsim::hlo
