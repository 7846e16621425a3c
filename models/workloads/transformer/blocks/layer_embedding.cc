#include "models/workloads/transformer/blocks/blocks.h"

namespace podsim {

// Gemma 4's small models. The row that a layer looks up is added to a projection of the token's first embedding.
Tensor layer_embedding_block(LayerBuilder& builder, Tensor x) {
  const std::string name = "layer embedding";
  const TransformerStep& step = builder.step();
  autodiff::Tape& tape = builder.tape();
  const double d_model = step.model.d_model();
  const double width = builder.split(step.model.layer_embedding_dim());
  const double vocab = step.model.has_layer_embedding_vocab() ? step.model.layer_embedding_vocab() : step.model.vocab();
  const Tensor ids = autodiff::derive(tape, name + " tokens", autodiff::Tape::input(), step.tokens());
  const Tensor rows = look_up(builder, name, vocab, width, ids);
  const Tensor mixed = autodiff::sum(tape, name + " sum", builder.project(name + " input", x, d_model, width), rows);
  const Tensor gated =
      autodiff::map(tape, name + " gating", {builder.project(name + " gate", x, d_model, width), mixed},
                    {.vector_ops = 5, .transcendentals = 1});
  return builder.project(name + " output", gated, width, d_model);
}

}  // namespace podsim
