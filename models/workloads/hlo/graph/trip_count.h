#pragma once

#include "models/workloads/hlo/graph/module_graph.h"

namespace podsim::hlo {

// What a scalar integer node is known to be, from what its inputs are.
std::optional<Counter> counter_of(const ModuleGraph& graph, const Instruction& instruction, const Node& node);

// The trips of a loop whose condition compares a counter that moves by a fixed step with a fixed limit.
std::optional<std::int64_t> derive_trips(const ModuleGraph& graph, const Region& body, NodeId condition);

}  // namespace podsim::hlo
