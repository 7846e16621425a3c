#include "models/workloads/transformer/blocks/blocks.h"

namespace podsim {

// Gemma 4's small models. The row that a layer looks up is added to a projection of the token's first embedding.
Tensor layer_embedding_block(LayerBuilder& builder, Tensor x) {
  const std::string name = "layer embedding";
  const TransformerStep& step = builder.step();
  const Architecture& model = step.model;
  autodiff::Tape& tape = builder.tape();
  const Dim embed = axes::kEmbed(model.d_model());
  const Dim width = axes::kMlp(model.layer_embedding_dim());
  const Dim vocab = axes::kVocab(model.has_layer_embedding_vocab() ? model.layer_embedding_vocab() : model.vocab());
  const Tensor table = builder.weights(name, {vocab, {width.letter, width.size, axes::kEmbedVocab.name}},
                                       builder.storage_of(ModelChoice::EMBEDDING));
  const Tensor ids = autodiff::derive(tape, name + " tokens", autodiff::Tape::input(), step.tokens_by({}));
  const Tensor rows = autodiff::take_rows(tape, name, table, ids, step.tokens_by({axes::kHidden(width.size)}));
  const Tensor mixed = autodiff::sum(tape, name + " sum", builder.project(name + " input", x, {embed, width}), rows);
  const Tensor gated =
      autodiff::map(tape, name + " gating", {builder.project(name + " gate", x, {embed, width}), mixed},
                    {.vector_ops = 5, .transcendentals = 1});
  return builder.project(name + " output", gated, {width, embed});
}

}  // namespace podsim
