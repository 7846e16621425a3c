#pragma once

#include <optional>
#include <string_view>
#include "models/compiler/graph.h"
#include "models/workloads/hlo/module/module.h"

namespace podsim::hlo {

using compiler::Node;

struct OpcodeTraits {
  Node::Kind kind;
  double ops_per_element = 0;
  double transcendentals_per_element = 0;
};

// Nothing for an opcode that is unknown, or that has a rule of its own. A few custom calls have an opcode's traits.
std::optional<OpcodeTraits> traits_of(const Instruction& instruction);

// Whether an attribute is read, or is known to change no cost.
bool is_known_attribute(std::string_view key);

// Whether it takes no time and computes nothing: a token, a blank buffer, or an annotation that is not a view.
bool does_nothing(const Instruction& instruction);

// With or without "-start".
std::optional<Collective::Kind> collective_kind(std::string_view opcode);

// Whether the result is the first operand under another name. A compiled module's copies and reshapes move data.
bool is_view(const Instruction& instruction, bool is_compiled);

}  // namespace podsim::hlo
