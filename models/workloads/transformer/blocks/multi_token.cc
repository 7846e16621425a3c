#include "models/workloads/transformer/blocks/blocks.h"

namespace podsim {

// It projects each token's state, joined to the next token's embedding.
Tensor merge_next_token(LayerBuilder& builder, Tensor x) {
  const std::string name = "multi-token input";
  const TransformerStep& step = builder.step();
  const double joined = builder.split(2.0 * step.model.d_model());
  const Tensor both =
      autodiff::broadcast(builder.tape(), name + " join", builder.enter_block(name, x), step.tokens() * joined);
  return builder.leave_block(name, builder.project(name, both, joined, step.model.d_model()));
}

}  // namespace podsim
