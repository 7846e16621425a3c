#include "models/workloads/transformer/lower_transformer.h"

#include <fmt/format.h>

#include <algorithm>

#include "models/workloads/transformer/stage.h"

namespace podsim {
namespace {

using Workload = TransformerWorkload;

// A microbatch's pass through a stage, between its receive and its send. Gradients go the other way.
ops::List with_transfers(const TransformerStep& step, int stage, bool is_backward, ops::List pass) {
  const std::int64_t size =
      ops::whole(step.tokens() * step.model.d_model() * step.width() / (step.decodes() ? 1 : step.tensor));
  const std::string what = is_backward ? "gradients" : "activations";
  if (stage != (is_backward ? step.stage - 1 : 0)) {
    Op& op = *pass.emplace(pass.begin());
    op.set_name("receive " + what);
    op.mutable_recv()->set_size(size);
    is_backward ? op.mutable_recv()->set_from_next("stage") : op.mutable_recv()->set_from_previous("stage");
  }
  if (stage != (is_backward ? 0 : step.stage - 1)) {
    Op& op = pass.emplace_back();
    op.set_name("send " + what);
    op.set_async(true);
    op.mutable_send()->set_size(size);
    is_backward ? op.mutable_send()->set_to_previous("stage") : op.mutable_send()->set_to_next("stage");
  }
  return pass;
}

// Both schedules run some forward passes ahead, then alternate, then catch up. GPipe runs all of them ahead.
ops::List stage_ops(const TransformerStep& step, int index) {
  const Stage stage(step, index);
  const int microbatches = step.work.microbatches();
  const ops::List forward = with_transfers(step, index, false, stage.forward());
  ops::List list = stage.allocations();
  const auto add = [&](int times, ops::List body) {
    if (times == 1) return ops::append(list, std::move(body));
    if (times > 1) list.push_back(ops::repeat(times, std::move(body)));
  };
  if (!step.trains()) {
    add(microbatches, forward);
    return list;
  }
  const bool is_gpipe = step.work.schedule() == Workload::GPIPE && step.stage > 1;
  const int ahead = is_gpipe ? microbatches : std::min(microbatches, step.stage - index);
  add(ahead, forward);
  if (microbatches > 1) {
    const ops::List backward = with_transfers(step, index, true, stage.backward(false));
    ops::List pair = backward;
    ops::append(pair, forward);
    add(microbatches - ahead, std::move(pair));
    add(ahead - 1, backward);
  }
  add(1, with_transfers(step, index, true, stage.backward(true)));
  add(1, stage.update());
  return list;
}

// Recomputation, padding and masked scores are not the model's work.
Yield yield_of(const TransformerStep& step) {
  const TransformerStep whole{.model = step.model, .work = step.work};
  const double tokens = step.batch * whole.queries();
  double weights = 0;
  double attention = 0;
  for (const auto& [kind, count] : count_kinds(layers_of(step.model))) {
    if (kind.in_encoder && step.decodes()) continue;
    const Layer layer = describe_layer(whole, kind);
    weights += count * layer.active_weights;
    attention += count * layer.attention_flops;
  }
  weights += describe_head(whole).active_weights / (step.work.phase() == Workload::PREFILL ? whole.queries() : 1);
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

Program lower_transformer(const TransformerStep& step) {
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
    ops::List list = stage_ops(step, index);
    if (step.stage > 1) {
      list = {ops::repeat(1, std::move(list))};
      (*list.front().mutable_where())["stage"] = index;
    }
    ops::append(program, std::move(list));
  }
  return program;
}

}  // namespace podsim
