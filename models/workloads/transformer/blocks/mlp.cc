#include "models/workloads/transformer/blocks/blocks.h"

namespace podsim {

// In the schema's enum, the gate, up and down matrices follow their group in that order.
Matrix matrix_of(Matrix group, MlpPart part) { return static_cast<Matrix>(group + 1 + static_cast<int>(part)); }

Tensor mlp_block(LayerBuilder& builder, const std::string& name, Tensor x, const Projection& project) {
  constexpr autodiff::Work kActivation{.vector_ops = 5, .transcendentals = 2};  // As XLA writes a gated SiLU.
  std::vector<Tensor> inputs;
  if (builder.step().model.gated_mlp()) inputs.push_back(project(name + " gate", x, MlpPart::kGate));
  inputs.push_back(project(name + " up", x, MlpPart::kUp));
  const Tensor hidden = autodiff::map(builder.tape(), name + " activation", inputs, kActivation);
  // JAX keeps the sigmoid, its derivative and the SiLU, and the product with the gate if there is one.
  builder.tape()[hidden].residuals = builder.step().model.gated_mlp() ? 4 : 3;
  return project(name + " down", hidden, MlpPart::kDown);
}

Tensor mlp_block(LayerBuilder& builder, const std::string& name, Tensor x, double d_ff, Matrix group) {
  using Workload = TransformerWorkload;
  const Dim embed = axes::kEmbed(builder.step().model.d_model());
  return mlp_block(builder, name, x, [&](const std::string& own, Tensor input, MlpPart part) {
    const Matrix matrix = matrix_of(group, part);
    if (part == MlpPart::kDown) return builder.project(own, input, {axes::kMlp(d_ff), embed}, matrix);
    return builder.save(builder.project(own, input, {embed, axes::kMlp(d_ff)}, matrix),
                        {Workload::MLP_IN, part == MlpPart::kGate ? Workload::MLP_GATE : Workload::MLP_UP});
  });
}

}  // namespace podsim
