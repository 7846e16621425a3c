#include "models/workloads/transformer/optimizer_step.h"

#include <algorithm>
#include <cmath>

#include "models/program/ops.h"

namespace podsim {
namespace {

using autodiff::NodeId;
using Entry = autodiff::DeviceTape::Entry;
using Workload = TransformerWorkload;

constexpr double kOptimizerOps = 20;  // For each parameter.
constexpr int kNewtonSchulzSteps = 5;

template <typename Measure>
double sum_over_parameters(std::span<const LayerRun> runs, const Measure& measure) {
  double sum = 0;
  for (const auto& [layer, count] : runs) {
    for (autodiff::Tensor tensor; tensor < layer.tape.forward_end; ++tensor) {
      const Entry& entry = layer.tape[tensor];
      if (entry.node.kind == compiler::Kind::kArgument)
        sum += (layer.is_head ? 1 : count) * entry.node.footprint * measure(layer, entry);
    }
  }
  return sum;
}

// The type of the weights that the optimizer updates. It has at least 16 bits.
DataType trained_type(const Workload& work) {
  if (work.has_lora_rank()) return F32;
  return bytes_per_element(work.choice().weights()) < 2 ? BF16 : work.choice().weights();
}

// Adafactor's state is factored, and so is tiny. Muon leaves the embedding and the head to Adam.
double state_width(const Workload& work, bool of_vocabulary) {
  const double usual = bytes_per_element(trained_type(work));
  const double first = work.has_first_moment() ? bytes_per_element(work.first_moment()) : usual;
  if (work.optimizer() == Workload::ADAM || work.optimizer() == Workload::ADAMW) return first + usual;
  if (work.optimizer() == Workload::MUON) return of_vocabulary ? first + usual : first;
  return work.optimizer() == Workload::LION ? first : 0;
}

// The devices that share the update of the same weights.
int updaters(const TransformerStep& step) {
  return step.work.shard_optimizer() ? step.mesh.ways(replicas_of(step)) : 1;
}

// Muon works on whole matrices. An all-to-all deals them out among the devices that hold their shards, and another
// brings them back.
NodeId orthogonalise(const TransformerStep& step, const Layer::Matrices& matrices, int layers, NodeId last,
                     autodiff::GraphWriter& writer) {
  const autodiff::Group& shards = matrices.shards;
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

DataType gradient_type(const Workload& work) { return work.has_gradients() ? work.gradients() : trained_type(work); }

autodiff::AxisSet replicas_of(const TransformerStep& step) {
  return step.work.has_lora_rank() ? step.mesh.sharding_of(step.tokens_by({})).all() : step.mesh.in_role("data");
}

double weight_bytes_of(std::span<const LayerRun> runs) {
  return sum_over_parameters(runs, [](const Layer& /*layer*/, const Entry& entry) { return entry.node.bytes(); });
}

double trained_bytes_of(std::span<const LayerRun> runs) {
  return sum_over_parameters(
      runs, [](const Layer& /*layer*/, const Entry& entry) { return entry.is_trained ? entry.node.bytes() : 0; });
}

double optimizer_state_bytes(const TransformerStep& step, std::span<const LayerRun> runs) {
  const auto state_bytes = [&](const Layer& layer, const Entry& entry) {
    return entry.is_trained ? entry.node.count() * state_width(step.work, layer.is_vocabulary) : 0;
  };
  return sum_over_parameters(runs, state_bytes) / updaters(step);
}

void write_optimizer_step(const TransformerStep& step, std::span<const LayerRun> runs, std::vector<NodeId> gradients,
                          autodiff::GraphWriter& writer) {
  const autodiff::Mesh& mesh = step.mesh;
  double count = 0;
  double gradient_bytes = 0;
  for (const NodeId stack : gradients) {
    count += writer[stack].footprint * writer[stack].count() / updaters(step);
    gradient_bytes += writer[stack].buffer_bytes() / updaters(step);
  }
  Op norm = ops::vector("gradient norm", gradient_bytes, 2 * count);
  norm.set_fence(true);  // It waits for the sums over replicas.
  NodeId last = writer.add_op(std::move(norm), gradients);
  if (step.stages() > 1 && step.model.tied_embedding() && !step.work.has_lora_rank()) {
    const double bytes =
        count_of(mesh.local({axes::kVocab(step.model.vocab()), axes::kEmbedVocab(step.model.d_model())})) *
        step.width();
    last = writer.add_op(ops::collective("tied embedding sum", Collective::ALL_REDUCE, bytes, {"stage"}), {last});
  }
  const autodiff::Group parts = mesh.group(mesh.all() & ~(updaters(step) > 1 ? 0 : mesh.in_role("data")));
  if (parts.size > 1)
    last = writer.add_op(ops::collective("gradient norm sum", Collective::ALL_REDUCE, 4, parts.axes), {last});

  for (const auto& [layer, layers] : runs) {
    if (step.work.optimizer() != Workload::MUON || layer.is_vocabulary) continue;
    for (const Layer::Matrices& matrices : layer.matrices) last = orthogonalise(step, matrices, layers, last, writer);
  }

  // Offloaded state streams in and out again as the update goes.
  const double state = optimizer_state_bytes(step, runs);
  if (step.offloads_optimizer()) {
    Op in;
    in.set_name("optimizer state in");
    in.set_from_host(ops::whole(state));
    Op out;
    out.set_name("optimizer state out");
    out.set_to_host(ops::whole(state));
    for (const Op& copy : {in, out}) writer.add_op(ops::async(copy), {last});
  }
  const double trained = trained_bytes_of(runs);
  const double written = state + trained / updaters(step);
  Op optimizer = ops::vector("optimizer", gradient_bytes + 2 * written, kOptimizerOps * count);
  optimizer.mutable_compute()->set_written_bytes(ops::whole(written));
  gradients.push_back(last);
  last = writer.add_op(std::move(optimizer), gradients);
  if (updaters(step) > 1)
    writer.add_op(
        ops::collective("updated weight gather", Collective::ALL_GATHER, trained, mesh.group(replicas_of(step)).axes),
        {last});
}

}  // namespace podsim
