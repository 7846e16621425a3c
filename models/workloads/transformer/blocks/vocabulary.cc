#include <algorithm>

#include "models/program/ops.h"
#include "models/workloads/transformer/blocks/blocks.h"

namespace podsim {

// Without a gather before it, only the rows that are read are cast.
Tensor look_up(LayerBuilder& builder, const std::string& name, double vocab, double width, Tensor ids) {
  const TransformerStep& step = builder.step();
  const auto table = builder.weights(name, vocab * width, false, step.activations);
  return autodiff::take_rows(builder.tape(), name, step.shards(false).size > 1 ? table.whole : table.stored, ids,
                             step.tokens(), width);
}

Layer describe_embedding(const TransformerStep& step) {
  const double d_model = step.model.d_model();
  LayerBuilder builder(step, "embedding", step.tokens());
  builder.layer().is_vocabulary = true;
  const double vocab = builder.split(step.model.vocab());
  const Tensor ids = autodiff::Tape::input();
  if (!step.kernels.one_hot_embedding())
    return builder.finish(builder.leave_block("embedding", look_up(builder, "embedding", vocab, d_model, ids)));
  const auto table = builder.weights("embedding", vocab * d_model, false, step.activations);
  const Tensor one_hot = autodiff::derive(builder.tape(), "one-hot", ids, step.tokens() * vocab);
  Op product = ops::matmul("", {step.tokens(), vocab, d_model}, step.activations);
  product.mutable_matmul()->set_flops(2 * step.tokens() * d_model);  // All its other products are with zeros.
  return builder.finish(
      builder.leave_block("embedding", autodiff::multiply(builder.tape(), "embedding", one_hot, table.whole, product)));
}

// The head is not quantised, and prefill needs only each sequence's last token.
Layer describe_head(const TransformerStep& step, bool is_tied, bool is_tiled) {
  constexpr double kTileTokens = 1024;
  const double d_model = step.model.d_model();
  LayerBuilder builder(step, "head", step.stream_count());
  builder.layer().is_vocabulary = true;
  autodiff::Tape& tape = builder.tape();
  Tensor x = autodiff::Tape::input();
  if (step.model.encoder() && !step.trains()) return builder.finish(x);
  const bool takes_last = step.work.phase() == TransformerWorkload::PREFILL;
  const int predictions = 1 + (step.trains() ? step.model.mtp_layers() : 0);
  const double rows = step.ragged ? step.ragged->sampled : takes_last ? step.sequences : step.tokens() * predictions;
  if (predictions > 1) x = autodiff::broadcast(tape, "multi-token states", x, tape.count(x) * predictions);
  if (step.ragged) x = autodiff::derive(tape, "sampled tokens", x, rows * d_model);
  if (takes_last) x = autodiff::derive(tape, "last tokens", x, rows * d_model / step.tensor);

  const double vocab = builder.split(step.model.vocab());
  const auto weights = builder.weights("logits", d_model * vocab, false, step.activations);
  if (is_tied) tape[weights.stored].node.footprint = 0;
  const Tensor logits =
      builder.project("logits", builder.enter_block("head", x), weights, d_model, vocab, step.activations);
  if (is_tiled) tape[logits].node.footprint = std::min(1.0, kTileTokens / rows);
  Tensor totals = autodiff::log_sum_exp(tape, "softmax", logits, rows);
  totals = autodiff::all_reduce(tape, "softmax total", totals, step.tensor_group());
  if (is_tiled) tape[totals].saving = autodiff::Saving::kKeep;
  return builder.finish(autodiff::map(tape, step.trains() ? "loss" : "sample", {totals}, {.vector_ops = 2}));
}

}  // namespace podsim
