#pragma once

#include "models/workloads/hlo/value.h"

namespace podsim::hlo {

// Pairs of a result and the donated argument whose memory it takes: as input_output_alias says, and for each
// buffer_donor the first other result of its size.
std::vector<compiler::Graph::Donation> find_donations(const Module& module, const ModuleGraph& graph,
                                                      const std::vector<Value>& arguments, const Value& result);

}  // namespace podsim::hlo
