#pragma once

#include <vector>

#include "models/workloads/hlo/module/module.h"

namespace podsim::hlo {

// An instruction in a list of all of a module's, in which a computation that one `call` runs stands at that call.
struct FlatInstruction {
  const Instruction* instruction = nullptr;
  int computation = 0;
  int index = 0;              // Within its computation.
  std::vector<int> operands;  // Earlier places in the list.
  bool is_alias = false;      // It is its one operand: such a call, a parameter of it, or an element of a `tuple`.
  bool is_result = false;     // It is the root of a computation that stands by itself.
  int origin = 0;             // Its own place, or that of what an alias stands for in the end.
};

std::vector<FlatInstruction> flatten_calls(const Module& module);

}  // namespace podsim::hlo
