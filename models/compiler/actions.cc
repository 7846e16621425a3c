#include "models/compiler/actions.h"

#include <algorithm>
#include <cmath>

#include "engine/base/quantity.h"

namespace podsim::compiler {

std::int64_t whole_bytes(double bytes) { return std::llround(std::min(bytes, static_cast<double>(kLargestSize))); }

std::vector<Op> actions(const Graph& graph, const Kernel& kernel) {
  const Node& root = graph.nodes[kernel.root];
  std::vector<Op> ops(std::max<std::size_t>(1, kernel.matmuls.size()));
  const bool to_host = root.space == MemorySpace::kHost;
  const bool from_host = !root.inputs.empty() && graph.nodes[root.inputs.front()].space == MemorySpace::kHost;
  if (root.body) {
    ops[0].mutable_repeat()->set_times(graph.regions[*root.body].trips);
  } else if (root.kind == Kind::kBarrier) {
    ops[0].set_delay(0);
  } else if (root.action && root.kind != Kind::kMatmul) {
    ops[0] = *root.action;
  } else if (kernel.matmuls.empty() && (to_host || from_host)) {
    const std::int64_t bytes = whole_bytes(root.kind == Kind::kUpdate ? graph.nodes[root.inputs[1]].bytes : root.bytes);
    to_host ? ops[0].set_to_host(bytes) : ops[0].set_from_host(bytes);
  } else if (kernel.matmuls.empty()) {
    Compute& compute = *ops[0].mutable_compute();
    compute.set_bytes(whole_bytes(kernel.other_bytes));
    if (kernel.vector_ops > 0) compute.set_vector_ops(kernel.vector_ops);
    if (root.is_gathered) compute.set_gathered(true);
    if (root.is_async) compute.set_background(true);
  } else {
    for (std::size_t i = 0; i < ops.size(); ++i) {
      const double share = 1 / static_cast<double>(ops.size());
      ops[i] = *graph.nodes[kernel.matmuls[i]].action;
      Matmul& matmul = *ops[i].mutable_matmul();
      matmul.set_lhs_bytes(whole_bytes(kernel.lhs_bytes * share));
      matmul.set_rhs_bytes(whole_bytes(kernel.rhs_bytes * share));
      matmul.set_out_bytes(whole_bytes(kernel.other_bytes * share));
      if (kernel.vector_ops > 0) matmul.set_vector_ops(kernel.vector_ops * share);
    }
  }
  if (root.is_async && !ops.back().fence()) ops.back().set_async(true);
  return ops;
}

}  // namespace podsim::compiler
