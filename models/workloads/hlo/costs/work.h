#pragma once

#include "models/workloads/hlo/module/opcodes.h"

namespace podsim::hlo {

// How many times an instruction applies its opcode's arithmetic, unless it is an update.
double elements_of(const Module& module, const Computation& computation, const Instruction& instruction,
                   const OpcodeTraits& traits);

// What an instruction asks of the vector unit, for `elements` elements.
compiler::Work work_of(const Computation& computation, const Instruction& instruction, const OpcodeTraits& traits,
                       double elements);

}  // namespace podsim::hlo
