#include "models/workloads/transformer/lower_transformer.h"

#include <fmt/format.h>

#include <algorithm>

#include "models/compiler/compile.h"
#include "models/program/ops.h"
#include "models/workloads/checkpoints.h"
#include "models/workloads/transformer/blocks/blocks.h"
#include "models/workloads/transformer/optimizer_step.h"
#include "models/workloads/transformer/pipeline_stage.h"
#include "models/workloads/transformer/vision_tower.h"

namespace podsim {
namespace {

using Workload = TransformerWorkload;

Program compile_stage(const TransformerStep& step, int index, const Pod& pod) {
  compiler::Options options = compiler::options_of(pod.stack, pod.device.chip());
  options.prefetch = step.choice().prefetch() && step.server.prefetch();
  options.preload_cache = !step.ragged && !pod.stack.has_server();
  options.collective_matmul = step.choice().collective_matmul();
  return compiler::compile(PipelineStage(step, index, layers_of_stage(step, index)).write_step(), pod.device, options);
}

template <typename Measure>
double most_of_any_stage(const TransformerStep& step, const Measure& measure) {
  double most = 0;
  for (int index = 0; index < step.stages(); ++index)
    most = std::max(most, measure(layers_of_stage(step, index), index));
  return most;
}

TransformerStep on_one_device(const TransformerStep& step) {
  return {.model = step.model, .work = step.work, .batch = static_cast<double>(step.work.microbatches())};
}

// All that a run must save: the trained weights, and the optimizer's state.
double checkpoint_bytes(const TransformerStep& step) {
  TransformerStep whole = on_one_device(step);
  const StageLayers layers = layers_of_stage(whole, 0);
  return trained_bytes_of(layers.runs) + optimizer_state_bytes(whole, layers.runs);
}

// Recomputation, padding and masked scores are not the model's work.
Yield yield_of(const TransformerStep& step, bool is_ideal) {
  TransformerStep whole = on_one_device(step);
  if (step.trains()) whole.work.set_phase(Workload::FORWARD);
  const double tokens = step.batch * whole.queries();
  const int further_tokens = step.trains() ? step.model.mtp_layers() : 0;
  std::vector<LayerKind> layers = layers_of(step.model);
  layers.insert(layers.end(), further_tokens, multi_token_layer(step.model));
  const double heads = step.model.encoder() && !step.trains() ? 0 : 1 + further_tokens;
  double flops = 2 * step.weight_passes() * heads * step.model.vocab() * step.model.d_model() /
                 (step.work.phase() == Workload::PREFILL ? whole.queries() : 1);
  for (const auto& [kind, count] : count_kinds(layers)) {
    if (kind.in_encoder && step.decodes()) continue;
    const Layer layer = describe_layer(whole, kind);
    flops += count * (2 * step.weight_passes() * layer.active_weights + step.passes() * layer.attention_flops +
                      layer.untrained_flops);
  }

  Yield yield;
  yield.set_parameters(count_parameters(step.model, step.choice()));
  yield.set_tokens(tokens);
  yield.set_model_flops(tokens * flops + step.batch * vision_flops(step) +
                        (step.has_teacher() ? yield_of(step.teacher(), is_ideal).model_flops() : 0));
  if (!step.work.has_total_tokens()) return yield;
  yield.set_total_tokens(step.work.total_tokens());
  if (step.trains() && takes_checkpoints(step.work, is_ideal))
    *yield.mutable_checkpoints() = with_default_size(step.work.checkpoints(), checkpoint_bytes(step));
  return yield;
}

}  // namespace

Program lower_transformer(const TransformerStep& step, const Pod& pod, Notices& notices) {
  Program program;
  *program.mutable_yield() = yield_of(step, pod.device.ideal());
  for (const std::string& assumption : step.model.assumptions()) notices.warn(kAssumption, assumption);
  if (step.trains() && step.model.mtp_layers() > 0)
    notices.warn("multi_token_prediction",
                 "the model's multi-token prediction is trained too; `override: {mtp_layers: 0}` leaves it out");
  if (step.model.has_indexer() && !step.decodes()) {
    notices.warn(
        "assumed_sparse_kernel",
        "sparse attention is taken to skip the keys that are not picked, which a kernel that only masks them does not");
  }
  if (step.model.experts() > 0 && step.choice().routing_skew() > 1 && !step.choice().has_capacity_factor()) {
    if (step.choice().routing_skew() > most_skew(step))
      notices.warn("routing_skew_capped",
                   fmt::format("routing_skew is taken as {:g}, the most that these experts and this mesh allow",
                               most_skew(step)));
    if (most_skew(step) > 1)
      notices.note(
          "energy_of_busiest_device",
          "every device is given the busiest one's tokens: the time holds, but energy and utilisation are too high");
  }
  for (int index = 0; index < step.stages(); ++index) {
    Program own = compile_stage(step, index, pod);
    if (step.stages() == 1) {
      program.mutable_ops()->Swap(own.mutable_ops());
      continue;
    }
    Op& all = *program.add_ops();
    (*all.mutable_where())["stage"] = index;
    all.mutable_repeat()->set_times(1);
    all.mutable_repeat()->mutable_ops()->Swap(own.mutable_ops());
  }
  return program;
}

double count_parameters(const Architecture& model, const ModelChoice& choice) {
  return count_parameters(model) + (choice.images() > 0 ? count_vision_parameters(model) : 0);
}

double all_trained_bytes(const TransformerStep& step) {
  return trained_bytes_of(layers_of_stage(on_one_device(step), 0).runs);
}

double all_weight_bytes(const Architecture& model, const ModelChoice& choice) {
  TransformerStep whole = TransformerStep::of_one_token(model);
  *whole.work.mutable_choice() = choice;
  return most_weight_bytes(whole);
}

double most_weight_bytes(const TransformerStep& step) {
  return most_of_any_stage(step, [](const StageLayers& layers, int /*index*/) { return weight_bytes_of(layers.runs); });
}

double most_cache_bytes_per_sequence(const TransformerStep& step) {
  return most_of_any_stage(step,
                           [](const StageLayers& layers, int /*index*/) { return layers.cache_bytes_per_sequence(); });
}

double most_working_bytes(const TransformerStep& step, const Pod& pod) {
  return most_of_any_stage(step, [&](const StageLayers& layers, int index) {
    const auto peak = static_cast<double>(compiler::peak_bytes(compile_stage(step, index, pod)));
    return peak - weight_bytes_of(layers.runs) - layers.cache_bytes(step);
  });
}

}  // namespace podsim
