#pragma once

#include "models/compiler/graph.h"

namespace podsim::compiler {

// What a device runs as one op: some nodes whose values reach memory, and all that is computed on the way to them.
struct Kernel {
  NodeId root;                  // The last of its nodes that reach memory.
  std::vector<NodeId> outputs;  // Those that reach memory.
  std::vector<NodeId> inputs;   // Values in memory that it, or its body, reads or waits for.
  std::vector<NodeId> matmuls;
  double lhs_bytes = 0;  // HBM traffic: for each side of the matmul, and the rest.
  double rhs_bytes = 0;
  double other_bytes = 0;
  double vector_ops = 0;
};

// The kernels of each region, in an order that respects their dependencies.
//
// A compiled graph's fusions are taken as they are. Otherwise this does what a compiler would: an elementwise value is
// computed inside the ops that use it, unless it has several users or feeds a matmul, and is smaller than what it is
// made from; and a matmul with one reader hands over its result without writing it.
IdVector<RegionId, std::vector<Kernel>> form_kernels(const Graph& graph);

}  // namespace podsim::compiler
