#include "models/workloads/transformer/layer.h"

#include <algorithm>
#include <cmath>

#include "models/workloads/transformer/layer_builder.h"

namespace podsim {
namespace {

using Workload = TransformerWorkload;

constexpr double kActivationOps = 10;
constexpr double kLossTileTokens = 1024;

// Up, the activation, and down. `project` adds one matmul.
template <typename Project>
Piece& add_mlp(const TransformerStep& step, const std::string& name, double rows, double d_ff, LayerBuilder& builder,
               Project project) {
  const double hidden = builder.split(d_ff);
  const double inputs = step.model.gated_mlp() ? 2 : 1;
  if (step.model.gated_mlp()) project(name + " gate", step.model.d_model(), hidden, Workload::MLP_IN);
  project(name + " up", step.model.d_model(), hidden, Workload::MLP_IN);
  // It is fused to the last of those matmuls, so that it costs one more array.
  builder.elementwise(name + " activation", (inputs - 1) * rows * hidden, kActivationOps * rows * hidden, 2);
  builder.layer().tensor_bytes[Workload::MLP_IN] += inputs * rows * hidden * step.width();
  builder.layer().other_bytes += rows * hidden * step.width();
  return project(name + " down", hidden, step.model.d_model(), Workload::MLP_OUT);
}

void add_dense_mlp(const TransformerStep& step, const std::string& name, double d_ff, LayerBuilder& builder) {
  const auto project = [&](const std::string& part, double k, double n, Workload::Tensor makes) -> Piece& {
    return builder.project(part, k, n, makes);
  };
  add_mlp(step, name, step.tokens(), d_ff, builder, project).again =
      Piece::Again::kNever;  // No gradient needs its result.
}

// Tokens go to their experts and back. Dropless, they are sorted; with a capacity, a one-hot matmul fills fixed slots.
void move_tokens(const TransformerStep& step, const std::string& name, double rows, bool is_return,
                 LayerBuilder& builder) {
  const double d_model = step.model.d_model();
  const auto exchange = [&](const char* suffix) {
    return ops::collective(name + suffix, Collective::ALL_TO_ALL, rows * d_model * step.width(), {"expert"});
  };
  const LayerBuilder::Tensor makes = is_return ? LayerBuilder::Tensor(Workload::MLP_OUT) : std::nullopt;
  const Piece travel{.forward = {exchange(" exchange")}, .backward = {exchange(" gradient exchange")}, .makes = makes};
  if (step.expert > 1 && is_return) builder.add(travel);
  if (step.choice().has_capacity_factor()) {
    const double slots = rows / step.sequences;
    const Op mix = ops::matmul(
        name, {is_return ? step.queries() : slots, is_return ? slots : step.queries(), d_model, step.sequences},
        step.activations);
    Piece& piece = builder.add({.forward = {mix},
                                .backward = {ops::rhs_gradient(mix)},
                                .again = is_return ? Piece::Again::kNever : Piece::Again::kUnlessSaved});
    if (is_return) piece.backward.push_back(ops::lhs_gradient(mix));
  } else {
    // Copies are made, then permuted; or permuted, then summed. Each pass reads and writes every row.
    Piece& piece =
        builder.elementwise(name, (3 * rows + step.tokens()) * d_model, rows * d_model, is_return ? 1.5 : 1, makes);
    for (Op* op : {&piece.forward.front(), &piece.backward.front()}) op->mutable_compute()->set_gathered(true);
  }
  if (step.expert > 1 && !is_return) builder.add(travel);
}

// Every device waits for the busiest, so all are given its tokens.
void add_experts(const TransformerStep& step, LayerBuilder& builder) {
  const Architecture& model = step.model;
  const ModelChoice& choice = step.choice();
  const double held = static_cast<double>(model.experts()) / step.expert;
  const double skew = std::clamp(choice.routing_skew(), 1.0, step.most_skew());
  const double rows =
      step.tokens() * model.experts_per_token() * (choice.has_capacity_factor() ? choice.capacity_factor() : skew);
  const double share_met =
      1 - std::pow(1 - static_cast<double>(model.experts_per_token()) / model.experts(), step.tokens() * step.expert);
  const double active = choice.has_capacity_factor() ? held : std::max(1.0, held * share_met);

  builder.project("router", model.d_model(), model.experts(), {});
  move_tokens(step, "dispatch", rows, false, builder);
  add_mlp(step, "expert", rows, model.expert_d_ff(), builder,
          [&](const std::string& part, double k, double n, Workload::Tensor makes) -> Piece& {
            return builder.project_experts(part, active, rows / active, k, n, makes);
          });
  move_tokens(step, "combine", rows, true, builder);
  builder.layer().other_bytes += 2 * rows * model.d_model() * step.width();
  if (model.shared_d_ff() > 0) add_dense_mlp(step, "shared expert", model.shared_d_ff(), builder);
}

double stream_bytes(const TransformerStep& step) {
  return step.tokens() * step.model.d_model() * step.width() / step.tensor;
}

}  // namespace

Layer describe_layer(const TransformerStep& step, const LayerKind& kind) {
  const Architecture& model = step.model;
  LayerBuilder builder(step);
  AttentionShape shape = attention_of(model, kind);
  builder.enter_block("attention");
  add_attention(step, shape, false, builder);
  if (model.encoder_layers() > 0 && !kind.in_encoder) {
    builder.leave_block("attention", Workload::OUT_PROJ);
    builder.enter_block("cross-attention");
    shape.is_causal = false;
    add_attention(step, shape, true, builder);
  }
  if (!model.parallel_block()) {
    builder.leave_block("attention", Workload::OUT_PROJ);
    builder.enter_block("mlp");
  }
  kind.has_experts ? add_experts(step, builder) : add_dense_mlp(step, "mlp", model.d_ff(), builder);
  builder.leave_block("mlp", {});

  Layer layer = builder.take();
  layer.tensor_bytes[Workload::LAYER_INPUT] = layer.tensor_bytes[Workload::MLP_OUT] = stream_bytes(step);
  if (kind.in_encoder) layer.cache_bytes = 0;
  return layer;
}

Layer describe_embedding(const TransformerStep& step) {
  LayerBuilder builder(step);
  const double elements = step.tokens() * step.model.d_model();
  const double table = builder.split(step.model.vocab()) * step.model.d_model();
  Piece& piece = builder.elementwise("embedding", 2 * elements, 0, 1.5 + table / (2 * elements));
  piece.again = Piece::Again::kNever;
  if (step.work.has_lora_rank()) piece.backward.clear();
  builder.leave_block("embedding", {});
  builder.layer().weights = builder.layer().largest_weights = table;
  return builder.take();
}

Layer describe_head(const TransformerStep& step) {
  if (step.model.encoder() && !step.trains()) return {};
  TransformerStep last = step;  // The head is not quantised, and prefill needs only each sequence's last token.
  last.work.mutable_choice()->set_precision(step.activations);
  if (step.work.phase() == Workload::PREFILL) last.work.set_phase(Workload::DECODE);
  LayerBuilder builder(last);
  const double vocab = builder.split(step.model.vocab());
  builder.enter_block("head");
  builder.project("logits", step.model.d_model(), vocab, {});
  builder.elementwise(step.trains() ? "loss" : "softmax", last.tokens() * vocab, kActivationOps * last.tokens() * vocab,
                      2);
  if (step.tensor > 1)
    builder.add({.forward = {ops::collective("softmax sum", Collective::ALL_REDUCE, 8 * last.tokens(), {"tensor"})}});

  Layer head = builder.take();
  for (Piece& piece : head.pieces) piece.again = Piece::Again::kNever;
  head.other_bytes = std::min(last.tokens(), kLossTileTokens) * vocab * (4 + step.width());
  return head;
}

std::map<LayerKind, int> count_kinds(const std::vector<LayerKind>& layers) {
  std::map<LayerKind, int> counts;
  for (const LayerKind& kind : layers) ++counts[kind];
  return counts;
}

}  // namespace podsim
