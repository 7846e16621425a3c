#include <cmath>

#include "models/workloads/transformer/blocks/blocks.h"

namespace podsim {
namespace {

// A loss with integer labels picks one logit of each row, and scatters its gradient into as many zeros, in f32.
Tensor pick_labels(autodiff::Tape& tape, Tensor logits, const autodiff::Dims& rows) {
  const Tensor picked = autodiff::derive(tape, "label logits", logits, rows);
  tape[picked].rule = [=](autodiff::Tape& back, Tensor gradient) {
    autodiff::Tape::Entry zeros =
        back.make(autodiff::Form::kAsGiven, autodiff::Kind::kOpaque, {gradient}, back.shape(logits));
    zeros.type = F32;
    back.add_gradient(logits, back.add("label logits, gradient", zeros));
  };
  return picked;
}

// As in MaxText, both models' logits are cast to f32, and the divergence takes a softmax of each.
Tensor diverge_from_teacher(LayerBuilder& builder, Tensor x, Tensor logits) {
  const Architecture& teacher = builder.step().work.teacher_override();
  autodiff::Tape& tape = builder.tape();
  const Tensor states =
      autodiff::derive(tape, "teacher states", x, with(tape.shape(x), axes::kStream(teacher.d_model())));
  builder.freeze();
  const Tensor taught = builder.project_exactly(
      "teacher logits", states, {axes::kEmbedVocab(teacher.d_model()), axes::kVocab(teacher.vocab())},
      teacher.tied_embedding() ? LayerBuilder::Owner::kEmbedding : LayerBuilder::Owner::kLayer);
  tape[taught].rule = {};
  tape.compute_in(F32);
  const Tensor own = autodiff::softmax(tape, "student softmax", logits);
  const Tensor other = autodiff::softmax(tape, "teacher softmax", taught);
  autodiff::Dims rows = tape.shape(logits);
  rows.pop_back();
  const Tensor divergence = autodiff::reduce(tape, "divergence", {own, other}, rows, {.vector_ops = 3});
  tape.compute_in(builder.step().activations);
  return divergence;
}

}  // namespace

Tensor embed_tokens(LayerBuilder& builder, const std::string& name, Tensor ids, LayerBuilder::Owner owner) {
  const TransformerStep& step = builder.step();
  autodiff::Tape& tape = builder.tape();
  const double vocab = step.model.vocab();
  const Tensor table = builder.weights(name, {axes::kVocab(vocab), axes::kEmbedVocab(step.model.d_model())},
                                       builder.storage_of(ModelChoice::EMBEDDING), owner);
  // If the stack leaves `one_hot_embedding` unset, as the ideal one does, the gradient is one reduce-scatter.
  if (!step.kernels.one_hot_embedding())
    return autodiff::take_rows(tape, name, table, ids, step.stream(), !step.kernels.has_one_hot_embedding());
  const Tensor one_hot = autodiff::derive(tape, "one-hot", ids, step.tokens_by({axes::kLogits(vocab)}));
  return autodiff::einsum(tape, name, one_hot, table, step.stream(), step.activations);
}

Layer describe_embedding(const TransformerStep& step) {
  LayerBuilder builder(step, "embedding", step.tokens_by({}));
  builder.layer().is_vocabulary = true;
  return builder.finish(embed_tokens(builder, "embedding", autodiff::Tape::input(), LayerBuilder::Owner::kLayer));
}

// Prefill needs only each sequence's last token.
Layer describe_head(const TransformerStep& step, HeadKind kind, int tiles) {
  autodiff::Dims input = step.stream();
  input[1].size = std::ceil(input[1].size / tiles);
  LayerBuilder builder(step, "head", input);
  builder.layer().is_vocabulary = true;
  builder.layer().is_head = true;
  autodiff::Tape& tape = builder.tape();
  Tensor x = autodiff::Tape::input();
  if ((step.model.encoder() && !step.trains()) || (step.ragged && step.ragged->sampled == 0)) return builder.finish(x);
  if (step.ragged || step.work.phase() == TransformerWorkload::PREFILL) {
    const Dim rows = {axes::kLength.letter, step.ragged ? step.ragged->sampled : 1};
    x = autodiff::derive(tape, step.ragged ? "sampled tokens" : "last tokens", x, with(input, rows));
  }
  if (step.is_critic) {
    const Dim embed = axes::kEmbedVocab(step.model.d_model());
    return builder.finish(builder.project_exactly("values", builder.norm("head", x), {embed, {'v', 1}}));
  }
  const Tensor logits = builder.project(
      "logits", builder.norm("head", x), {axes::kEmbedVocab(step.model.d_model()), axes::kVocab(step.model.vocab())},
      ModelChoice::HEAD, kind == HeadKind::kOwn ? LayerBuilder::Owner::kLayer : LayerBuilder::Owner::kEmbedding);
  std::vector<Tensor> terms = {autodiff::log_sum_exp(tape, "softmax", logits)};
  if (kind == HeadKind::kOfFurtherToken) terms.push_back(pick_labels(tape, logits, tape.shape(terms.front())));
  if (step.has_teacher() && kind != HeadKind::kOfFurtherToken)
    terms.push_back(diverge_from_teacher(builder, x, logits));
  return builder.finish(autodiff::map(tape, step.trains() ? "loss" : "sample", terms, {.vector_ops = 2}));
}

}  // namespace podsim
