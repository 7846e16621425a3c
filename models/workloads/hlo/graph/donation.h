#pragma once

#include "models/workloads/hlo/graph/value.h"

namespace podsim::hlo {

// Pairs of a result and the donated argument whose memory it takes: as input_output_alias says, and for each
// buffer_donor the first other result of its size.
std::vector<compiler::Graph::Donation> find_donations(const Module& module, const ModuleGraph& graph,
                                                      const std::vector<Value>& arguments, const Value& result);

// Lets the results of a kernel take the buffers of the operands that its output_to_operand_aliasing names.
void alias_results(const Module& module, const Instruction& kernel, const std::vector<Value>& operands,
                   const Value& result, ModuleGraph& graph);

}  // namespace podsim::hlo
