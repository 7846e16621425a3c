#include "models/workloads/transformer/lower_transformer.h"

#include <fmt/format.h>

#include <algorithm>

#include "models/compiler/compile.h"
#include "models/workloads/transformer/pipeline_stage.h"

namespace podsim {
namespace {

using Workload = TransformerWorkload;

Program compile_stage(const TransformerStep& step, int index, const Pod& pod, bool tiles_loss) {
  compiler::Options options = compiler::options_of(pod.stack);
  options.prefetch = step.choice().prefetch() && step.server.prefetch();
  options.preload_cache = !step.ragged && !pod.stack.has_server();
  options.collective_matmul = step.choice().collective_matmul();
  return compiler::compile(PipelineStage(step, index, tiles_loss).write_step(), pod.device, options);
}

// Tiling the loss costs one more matmul with the vocabulary, so a tuned run does it only to fit.
Program compile_stage(const TransformerStep& step, int index, const Pod& pod) {
  Program whole = compile_stage(step, index, pod, false);
  const std::int64_t peak = compiler::peak_bytes(whole);
  if (index + 1 < step.stage || step.has_cache() || peak <= pod.device.hbm_capacity()) return whole;
  Program tiled = compile_stage(step, index, pod, true);
  if (compiler::peak_bytes(tiled) >= peak) return whole;
  tiled.add_assumptions("the whole logits do not fit, so they are taken to be computed a tile at a time");
  return tiled;
}

template <typename Measure>
double most_of_any_stage(const TransformerStep& step, const Measure& measure) {
  double most = 0;
  for (int index = 0; index < step.stage; ++index)
    most = std::max(most, measure(PipelineStage(step, index, false), index));
  return most;
}

// Recomputation, padding and masked scores are not the model's work.
Yield yield_of(const TransformerStep& step) {
  TransformerStep whole{.model = step.model, .work = step.work};
  if (step.trains()) whole.work.set_phase(Workload::FORWARD);
  const double tokens = step.batch * whole.queries();
  double weights = 0;
  double attention = 0;
  for (const auto& [kind, count] : count_kinds(layers_of(step.model))) {
    if (kind.in_encoder && step.decodes()) continue;
    const Layer layer = describe_layer(whole, kind);
    weights += count * layer.active_weights;
    attention += count * layer.attention_flops;
  }
  weights += (step.model.encoder() && !step.trains() ? 0.0 : 1.0) * step.model.vocab() * step.model.d_model() /
             (step.work.phase() == Workload::PREFILL ? whole.queries() : 1);
  const double passes = step.trains() ? 3 : 1;
  const double weight_passes = step.trains() && step.work.has_lora_rank() ? 2 : passes;

  Yield yield;
  yield.set_parameters(count_parameters(step.model));
  yield.set_tokens(tokens);
  yield.set_model_flops(tokens * (2 * weight_passes * weights + passes * attention));
  if (step.work.has_total_tokens()) yield.set_total_tokens(step.work.total_tokens());
  return yield;
}

}  // namespace

Program lower_transformer(const TransformerStep& step, const Pod& pod) {
  Program program;
  *program.mutable_yield() = yield_of(step);
  *program.mutable_assumptions() = step.model.assumptions();
  if (step.model.experts() > 0 && step.choice().routing_skew() > 1 && !step.choice().has_capacity_factor()) {
    if (step.choice().routing_skew() > step.most_skew())
      program.add_assumptions(fmt::format(
          "routing_skew is taken as {:g}, the most that these experts and this mesh allow", step.most_skew()));
    if (step.most_skew() > 1)
      program.add_assumptions(
          "every device is given the busiest one's tokens: the time holds, but energy and utilisation are too high");
  }
  for (int index = 0; index < step.stage; ++index) {
    Program own = compile_stage(step, index, pod);
    program.mutable_assumptions()->MergeFrom(own.assumptions());
    if (step.stage == 1) {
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

double most_weight_bytes(const TransformerStep& step) {
  return most_of_any_stage(step, [](const PipelineStage& stage, int /*index*/) { return stage.weight_bytes(); });
}

double most_cache_bytes_per_sequence(const TransformerStep& step) {
  return most_of_any_stage(step,
                           [](const PipelineStage& stage, int /*index*/) { return stage.cache_bytes_per_sequence(); });
}

double most_working_bytes(const TransformerStep& step, const Pod& pod) {
  return most_of_any_stage(step, [&](const PipelineStage& stage, int index) {
    const double cache = stage.cache_bytes_per_sequence() * step.sequences * step.work.microbatches();
    return static_cast<double>(compiler::peak_bytes(compile_stage(step, index, pod))) - stage.weight_bytes() - cache;
  });
}

}  // namespace podsim
