#include "models/workloads/transformer/blocks/blocks.h"

namespace podsim {

// Mamba-2, whose B and C are the keys and queries of a linear attention.
Tensor mamba_block(LayerBuilder& builder, Tensor x) {
  const Architecture::State& state = builder.step().model.mamba();
  const double d_model = builder.step().model.d_model();
  const double heads = builder.split(state.heads());
  const double inner = heads * state.value_dim();
  const Tensor tokens =
      builder.project("mamba input", x, d_model, inner + 2 * builder.split(state.key_heads()) * state.key_dim());
  const Tensor gate = builder.project("mamba gate", x, d_model, inner);
  return recur(builder, "mamba", Architecture::MAMBA, tokens, builder.project_exactly("mamba steps", x, d_model, heads),
               gate);
}

}  // namespace podsim
