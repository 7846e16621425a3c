#include "models/workloads/transformer/blocks/blocks.h"

namespace podsim {

// It projects each token's state, joined to the next token's embedding.
Tensor merge_next_token(LayerBuilder& builder, Tensor x) {
  const std::string name = "multi-token input";
  const TransformerStep& step = builder.step();
  autodiff::Tape& tape = builder.tape();
  const Tensor ids = autodiff::derive(tape, name + " tokens", x, step.tokens_by({}));
  const Tensor next = embed_tokens(builder, name + " embedding", ids, LayerBuilder::Owner::kEmbedding);
  const Dim joined = {'j', 2.0 * step.model.d_model()};
  const Tensor both = autodiff::reduce(tape, name + " join", {builder.norm(name, x), builder.norm(name, next)},
                                       step.tokens_by({joined}), {});
  return builder.project(name, both, {joined, axes::kEmbed(step.model.d_model())});
}

}  // namespace podsim
