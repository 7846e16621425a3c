#pragma once

#include <string>

#include "models/workloads/hlo/module/module.h"

namespace podsim::hlo {

// Where calls are not inlined, as on one device, a kernel's scopes begin at its computation. This gives each kernel the
// attribute `caller`, with the scopes outside.
void note_callers_of_kernels(Module& module);

// A Pallas kernel's own name: that of its instruction without the number, or before compilation its innermost scope.
std::string kernel_name(const Instruction& call);

}  // namespace podsim::hlo
