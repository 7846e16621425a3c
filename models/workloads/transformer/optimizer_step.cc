#include "models/workloads/transformer/optimizer_step.h"

#include <algorithm>
#include <cmath>

#include "models/program/ops.h"

namespace podsim {
namespace {

using autodiff::NodeId;
using Entry = autodiff::Tape::Entry;

constexpr double kOptimizerOps = 20;  // For each parameter.
constexpr int kNewtonSchulzSteps = 5;

template <typename Measure>
double sum_over_parameters(std::span<const LayerRun> runs, const Measure& measure) {
  double sum = 0;
  for (const auto& [layer, count] : runs) {
    for (autodiff::Tensor tensor; tensor < layer.tape.forward_end(); ++tensor) {
      const Entry& entry = layer.tape[tensor];
      if (entry.node.kind == compiler::Kind::kArgument) sum += count * entry.node.footprint * measure(layer, entry);
    }
  }
  return sum;
}

// The devices that share the update of the same weights.
int updaters(const TransformerStep& step) { return step.work.shard_optimizer() ? step.replicas().size : 1; }

// Muon works on whole matrices. An all-to-all deals them out among the devices that hold their shards, and another
// brings them back.
NodeId orthogonalise(const TransformerStep& step, const Layer::Matrices& matrices, int layers, NodeId last,
                     autodiff::GraphWriter& writer) {
  const autodiff::Group shards = step.shards(matrices.of_experts);
  const double all = matrices.count * layers / updaters(step) / shards.size;
  const auto [rows, columns] = std::minmax(matrices.k, matrices.n);
  const auto product = [&](double m, double k, double n) {
    return ops::matmul("muon", {m, k, n, std::ceil(all)}, step.activations);
  };
  const auto exchange = [&](const char* name) {
    const double bytes = all * matrices.k * matrices.n * step.width();
    if (shards.size > 1)
      last = writer.add_op(ops::collective(name, Collective::ALL_TO_ALL, bytes, shards.axes), {last});
  };
  exchange("muon deal");
  Op steps = ops::repeat(kNewtonSchulzSteps,
                         {product(rows, columns, rows), product(rows, rows, rows), product(rows, rows, columns)});
  steps.set_name("muon steps");
  last = writer.add_op(std::move(steps), {last});
  exchange("muon return");
  return last;
}

}  // namespace

double weight_bytes_of(std::span<const LayerRun> runs) {
  return sum_over_parameters(runs, [](const Layer& /*layer*/, const Entry& entry) { return entry.node.bytes; });
}

double trained_bytes_of(std::span<const LayerRun> runs) {
  return sum_over_parameters(
      runs, [](const Layer& /*layer*/, const Entry& entry) { return entry.is_trained ? entry.node.bytes : 0; });
}

double optimizer_state_bytes(const TransformerStep& step, std::span<const LayerRun> runs) {
  const auto state_bytes = [&](const Layer& layer, const Entry& entry) {
    return entry.is_trained ? entry.node.count * step.state_width(layer.is_vocabulary) : 0;
  };
  return sum_over_parameters(runs, state_bytes) / updaters(step);
}

void write_optimizer_step(const TransformerStep& step, std::span<const LayerRun> runs, std::vector<NodeId> gradients,
                          autodiff::GraphWriter& writer) {
  using Role = TransformerStep::Role;
  double gradient_bytes = 0;
  for (const NodeId stack : gradients) gradient_bytes += writer[stack].buffer_bytes() / updaters(step);
  const double count = gradient_bytes / bytes_per_element(step.gradient_type());
  Op norm = ops::vector("gradient norm", gradient_bytes, 2 * count);
  norm.set_fence(true);  // It waits for the sums over replicas.
  NodeId last = writer.add_op(std::move(norm), gradients);
  if (step.stage > 1 && step.model.tied_embedding() && !step.work.has_lora_rank()) {
    const double table = static_cast<double>(step.model.vocab()) * step.model.d_model() / step.tensor;
    const double bytes = table / step.shards(false).size * step.width();
    last = writer.add_op(ops::collective("tied embedding sum", Collective::ALL_REDUCE, bytes, {"stage"}), {last});
  }
  const autodiff::Group parts = step.group({updaters(step) > 1 ? Role::kData : Role::kStage, Role::kStage, Role::kFsdp,
                                            Role::kContext, Role::kExpert, Role::kTensor});
  if (parts.size > 1)
    last = writer.add_op(ops::collective("gradient norm sum", Collective::ALL_REDUCE, 4, parts.axes), {last});

  for (const auto& [layer, layers] : runs) {
    if (step.work.optimizer() != TransformerWorkload::MUON || layer.is_vocabulary) continue;
    for (const Layer::Matrices& matrices : layer.matrices) last = orthogonalise(step, matrices, layers, last, writer);
  }

  // Offloaded state streams in and out again as the update goes.
  const double state = optimizer_state_bytes(step, runs);
  for (const bool is_in : {true, false}) {
    if (!step.offloads(TransformerWorkload::OPTIMIZER)) break;
    Op copy;
    copy.set_name(is_in ? "optimizer state in" : "optimizer state out");
    is_in ? copy.set_from_host(ops::whole(state)) : copy.set_to_host(ops::whole(state));
    writer.add_op(ops::async(std::move(copy)), {last});
  }
  const double trained = trained_bytes_of(runs);
  const double written = state + trained / updaters(step);
  Op optimizer = ops::vector("optimizer", gradient_bytes + 2 * written, kOptimizerOps * count);
  optimizer.mutable_compute()->set_written_bytes(ops::whole(written));
  gradients.push_back(last);
  last = writer.add_op(std::move(optimizer), gradients);
  if (updaters(step) > 1)
    writer.add_op(ops::collective("updated weight gather", Collective::ALL_GATHER, trained, step.replicas().axes),
                  {last});
}

}  // namespace podsim
