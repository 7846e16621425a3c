#pragma once

#include "models/compiler/graph.h"

namespace podsim::compiler {

// What a device runs as one op: some nodes whose values reach memory, and all that is computed on the way to them.
struct Kernel {
  struct Traffic {
    double hbm = 0;
    double on_chip = 0;

    void add(MemorySpace space, double bytes);
  };
  // All that makes one operand of the kernel's matmul.
  struct Operand {
    Traffic reads;
    double vector_ops = 0;
    bool is_weights = false;
  };

  NodeId root;                  // The last of its nodes that reach memory.
  std::vector<NodeId> outputs;  // Those that reach memory, in order.
  std::vector<NodeId> inputs;   // Values in memory that it, or its body, reads or waits for.
  std::vector<NodeId> sliced;   // Those of the inputs that it does not read element for element.
  std::vector<NodeId> matmuls;
  Operand lhs;
  Operand rhs;
  Traffic other_reads;
  Traffic writes;
  Work work;

  double hbm_reads() const { return lhs.reads.hbm + rhs.reads.hbm + other_reads.hbm; }
};

// The kernels of each region, in an order that respects their dependencies.
//
// A compiled graph's fusions are taken as they are. Otherwise these are XLA's rules:
// - An elementwise value is computed inside the ops that use it, matmuls included. It is stored instead if it has
//   several users and is smaller than what it is made from.
// - An elementwise op or a reduction joins the matmul or the loop that makes its last input, or a loop that reads the
//   same array. A value that no other kernel then reads is never written.
//
// Without `fuse`, as in an eager framework, each op that computes something is a kernel of its own. A temporary
// array of at most `resident_bytes` passes from kernel to kernel in on-chip memory.
IdVector<RegionId, std::vector<Kernel>> form_kernels(const Graph& graph, bool fuse, double resident_bytes);

}  // namespace podsim::compiler
