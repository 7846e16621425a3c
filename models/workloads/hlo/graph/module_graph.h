#pragma once

#include <list>
#include <optional>

#include "models/compiler/graph.h"
#include "models/workloads/hlo/module/module.h"

namespace podsim::hlo {

using compiler::Node;
using compiler::NodeId;
using compiler::Region;
using compiler::RegionId;

// An integer known as a loop carry's value in this trip, if any, plus an offset.
struct Counter {
  std::optional<NodeId> carry;
  std::int64_t offset = 0;
};

// A module's graph, in which calls, fusions and one branch of each conditional are inlined; and what else the front
// end knows of each node.
struct ModuleGraph : compiler::Graph {
  struct Facts {
    const Instruction* instruction = nullptr;
    std::optional<Counter> counter;
  };

  IdVector<NodeId, Facts> facts;
  std::list<Instruction> started_ops;  // What -start instructions run. Facts may point to them.
};

}  // namespace podsim::hlo
