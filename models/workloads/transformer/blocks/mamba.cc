#include "models/workloads/transformer/blocks/blocks.h"

namespace podsim {

// Mamba-2, whose B and C are the keys and queries of a linear attention.
Tensor mamba_block(LayerBuilder& builder, Tensor x) {
  const Architecture::State& state = builder.step().model.mamba();
  const Dim embed = axes::kEmbed(builder.step().model.d_model());
  const double inner = static_cast<double>(state.heads()) * state.value_dim();
  const double keys = static_cast<double>(state.key_heads()) * state.key_dim();
  const Tensor tokens =
      builder.project("mamba input", x, {embed, axes::kStateHeads(inner + 2 * keys)}, ModelChoice::RECURRENCE_IN);
  const Tensor gate = builder.project("mamba gate", x, {embed, axes::kStateHeads(inner)}, ModelChoice::RECURRENCE_IN);
  const Tensor steps = builder.project_exactly("mamba steps", x, {embed, axes::kStateHeads(state.heads())});
  return recur(builder, "mamba", Architecture::MAMBA, tokens, steps, gate);
}

}  // namespace podsim
