#include "models/workloads/transformer/blocks/blocks.h"

namespace podsim {

Tensor mlp_block(LayerBuilder& builder, const std::string& name, Tensor x, double width, double hidden,
                 const Projection& project) {
  constexpr autodiff::Work kActivation{.vector_ops = 5, .transcendentals = 2};  // As XLA writes a gated SiLU.
  std::vector<Tensor> inputs;
  if (builder.step().model.gated_mlp()) inputs.push_back(project(name + " gate", x, width, hidden));
  inputs.push_back(project(name + " up", x, width, hidden));
  for (const Tensor input : inputs) builder.save(input, TransformerWorkload::MLP_IN);
  return project(name + " down", autodiff::map(builder.tape(), name + " activation", inputs, kActivation), hidden,
                 width);
}

Tensor mlp_block(LayerBuilder& builder, const std::string& name, Tensor x, double d_ff) {
  return mlp_block(
      builder, name, x, builder.step().model.d_model(), builder.split(d_ff),
      [&](const std::string& part, Tensor input, double k, double n) { return builder.project(part, input, k, n); });
}

}  // namespace podsim
