#include "models/workloads/transformer/blocks/blocks.h"

namespace podsim {

// Gated DeltaNet, and Kimi's KDA.
Tensor delta_net_block(LayerBuilder& builder, Tensor x) {
  const Architecture::State& state = builder.step().model.delta_net();
  const double d_model = builder.step().model.d_model();
  const double heads = builder.split(state.heads());
  const double keys = builder.split(state.key_heads()) * state.key_dim();
  const double values = heads * state.value_dim();
  const auto in_low_rank = [&](const std::string& name, double n) {
    const Tensor latent = builder.project_exactly(name + " latent", x, d_model, state.key_dim());
    return builder.project_exactly(name, latent, state.key_dim(), n);
  };

  const Tensor tokens = builder.project("delta net qkv", x, d_model, 2 * keys + values);
  const Tensor gate = state.low_rank_gate() ? in_low_rank("delta net gate", values)
                                            : builder.project("delta net gate", x, d_model, values);
  // Each head has a rate of writing, and one of forgetting unless each of its channels does.
  Tensor rates = builder.project_exactly("delta net rates", x, d_model, (state.channel_decay() ? 1 : 2) * heads);
  if (state.channel_decay()) {
    rates = autodiff::map(builder.tape(), "delta net decay", {rates, in_low_rank("delta net decay", keys)},
                          {.vector_ops = 3, .transcendentals = 2});
  }
  return recur(builder, "delta net", Architecture::DELTA_NET, tokens, rates, gate);
}

}  // namespace podsim
