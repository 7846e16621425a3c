#include "models/compiler/actions.h"

#include <algorithm>
#include <cmath>

#include "engine/base/quantity.h"

namespace podsim::compiler {
namespace {

// Tells a matmul or a convolution its share of the kernel's traffic and fused work.
template <typename Product>
void set_fused_work(const Kernel& kernel, double share, Product& product) {
  // Each of its three arrays lies in one memory. Where it has parts in both, the larger decides.
  double other_bytes = kernel.other_reads.hbm;
  const auto is_on_chip = [](const Kernel::Traffic& array) { return array.on_chip > array.hbm; };
  const auto bytes_of = [&](const Kernel::Traffic& array) {
    if (is_on_chip(array)) other_bytes += array.hbm;
    return whole_bytes(std::max(array.hbm, array.on_chip) * share);
  };
  product.set_lhs_bytes(bytes_of(kernel.lhs.reads));
  product.set_rhs_bytes(bytes_of(kernel.rhs.reads));
  product.set_out_bytes(bytes_of(kernel.writes));
  if (kernel.work.vector_ops > 0) product.set_vector_ops(kernel.work.vector_ops * share);

  const auto fused = [&]() -> Matmul::Fused& { return *product.mutable_fused(); };
  if (is_on_chip(kernel.lhs.reads)) fused().set_lhs_on_chip(true);
  if (is_on_chip(kernel.rhs.reads)) fused().set_rhs_on_chip(true);
  if (is_on_chip(kernel.writes)) fused().set_out_on_chip(true);
  if (other_bytes > 0) fused().set_other_bytes(whole_bytes(other_bytes * share));
  if (kernel.lhs.vector_ops > 0) fused().set_lhs_vector_ops(kernel.lhs.vector_ops * share);
  if (kernel.rhs.vector_ops > 0) fused().set_rhs_vector_ops(kernel.rhs.vector_ops * share);
  if (kernel.work.transcendentals > 0) fused().set_transcendentals(kernel.work.transcendentals * share);
}

void set_loop_work(const Kernel& kernel, const Node& root, Compute& compute) {
  const Work& work = kernel.work;
  const double on_chip = kernel.other_reads.on_chip + kernel.writes.on_chip;
  compute.set_bytes(whole_bytes(kernel.other_reads.hbm + kernel.writes.hbm));
  if (compute.bytes() > 0) compute.set_written_bytes(whole_bytes(kernel.writes.hbm));
  if (on_chip > 0) compute.set_on_chip_bytes(whole_bytes(on_chip));
  if (work.vector_ops > 0) compute.set_vector_ops(work.vector_ops);
  if (work.transcendentals > 0) compute.set_transcendentals(work.transcendentals);
  if (work.relaid_bytes > 0) compute.set_relaid_bytes(whole_bytes(work.relaid_bytes));
  if (work.lane_reductions > 0) compute.set_lane_reductions(work.lane_reductions);
  if (work.pieces > 0) compute.set_pieces(whole_bytes(work.pieces));
  if (work.sub_tile_bytes > 0) compute.set_sub_tile_bytes(whole_bytes(work.sub_tile_bytes));
  if (root.is_gathered) compute.set_gathered(true);
  if (root.is_unknown) compute.set_unknown_work(true);
  if (root.is_async) compute.set_background(true);
}

}  // namespace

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
    const std::int64_t bytes =
        whole_bytes(root.kind == Kind::kUpdate ? graph.nodes[root.inputs[1]].bytes() : root.bytes());
    to_host ? ops[0].set_to_host(bytes) : ops[0].set_from_host(bytes);
  } else if (kernel.matmuls.empty()) {
    set_loop_work(kernel, root, *ops[0].mutable_compute());
  } else {
    const double share = 1 / static_cast<double>(ops.size());
    for (std::size_t i = 0; i < ops.size(); ++i) {
      Op& op = ops[i] = *graph.nodes[kernel.matmuls[i]].action;
      if (op.has_matmul()) set_fused_work(kernel, share, *op.mutable_matmul());
      if (op.has_convolution()) set_fused_work(kernel, share, *op.mutable_convolution());
    }
  }
  if (root.is_async && !ops.back().fence()) ops.back().set_async(true);
  return ops;
}

}  // namespace podsim::compiler
