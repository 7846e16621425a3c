// Attention and grouped matmuls are Pallas kernels, which take and give their arrays with the last dimension along the
// 128 lanes. So a head of 64 or 192 numbers takes the room of 128 or 256. For other arrays, XLA is taken to find a
// layout that needs no padding.

#include "models/compiler/passes/passes.h"
#include "models/kernels/kernels.h"

namespace podsim::compiler {
namespace {

void pad(Node& node) {
  if (node.kind == Kind::kArgument || node.shape.dimensions.size() < 2 || node.count() == 0) return;
  const double row = node.shape.dimensions.back();
  node.shape.padding = node.count() * node.shape.width * (round_up(row, kLanes) / row - 1);
}

}  // namespace

void pad_kernel_arrays(Graph& graph) {
  for (Node& node : graph.nodes) {
    if (node.kind == Kind::kPart && graph.nodes[node.inputs.front()].is_pallas_kernel()) pad(node);
    if (!node.is_pallas_kernel()) continue;
    pad(node);
    for (const NodeId input : node.inputs) pad(graph.nodes[input]);
  }
}

}  // namespace podsim::compiler
