#include "models/workloads/transformer/blocks/blocks.h"

namespace podsim {

Tensor mlp_block(LayerBuilder& builder, const std::string& name, Tensor x, double d_ff, const Projection& project) {
  constexpr autodiff::Work kActivation{.vector_ops = 5, .transcendentals = 2};  // As XLA writes a gated SiLU.
  const Architecture& model = builder.step().model;
  const double hidden = builder.split(d_ff);
  std::vector<Tensor> inputs;
  if (model.gated_mlp()) inputs.push_back(project(name + " gate", x, model.d_model(), hidden));
  inputs.push_back(project(name + " up", x, model.d_model(), hidden));
  for (const Tensor input : inputs) builder.save(input, TransformerWorkload::MLP_IN);
  return project(name + " down", autodiff::map(builder.tape(), name + " activation", inputs, kActivation), hidden,
                 model.d_model());
}

Tensor mlp_block(LayerBuilder& builder, const std::string& name, Tensor x, double d_ff) {
  return mlp_block(builder, name, x, d_ff, [&](const std::string& part, Tensor input, double k, double n) {
    return builder.project(part, input, k, n);
  });
}

}  // namespace podsim
