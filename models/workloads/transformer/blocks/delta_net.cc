#include "models/workloads/transformer/blocks/blocks.h"

namespace podsim {

// Gated DeltaNet, and Kimi's KDA.
Tensor delta_net_block(LayerBuilder& builder, Tensor x) {
  const Architecture::State& state = builder.step().model.delta_net();
  const Dim embed = axes::kEmbed(builder.step().model.d_model());
  const double keys = static_cast<double>(state.key_heads()) * state.key_dim();
  const double values = static_cast<double>(state.heads()) * state.value_dim();
  const auto in_low_rank = [&](const std::string& name, double n) {
    const Dim rank = axes::kHeadDim(state.key_dim());
    const Tensor latent = builder.project_exactly(name + " latent", x, {embed, rank});
    return builder.project_exactly(name, latent, {rank, axes::kStateHeads(n)});
  };
  const Tensor tokens =
      builder.project("delta net qkv", x, {embed, axes::kStateHeads(2 * keys + values)}, ModelChoice::RECURRENCE_IN);
  const Tensor gate = state.low_rank_gate() ? in_low_rank("delta net gate", values)
                                            : builder.project("delta net gate", x, {embed, axes::kStateHeads(values)},
                                                              ModelChoice::RECURRENCE_IN);

  // Each head has a rate of writing, and one of forgetting unless each of its channels does.
  Tensor rates = builder.project_exactly(
      "delta net rates", x, {embed, axes::kStateHeads((state.channel_decay() ? 1.0 : 2.0) * state.heads())});
  if (state.channel_decay()) {
    rates = autodiff::map(builder.tape(), "delta net decay", {in_low_rank("delta net decay", keys), rates},
                          {.vector_ops = 3, .transcendentals = 2});
  }
  return recur(builder, "delta net", Architecture::DELTA_NET, tokens, rates, gate);
}

}  // namespace podsim
