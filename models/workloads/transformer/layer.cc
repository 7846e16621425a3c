#include "models/workloads/transformer/layer.h"

#include "models/workloads/transformer/blocks/blocks.h"

namespace podsim {

Layer describe_layer(const TransformerStep& step, const LayerKind& kind) {
  using autodiff::Tensor;
  using Workload = TransformerWorkload;
  const Architecture& model = step.model;
  LayerBuilder builder(step, "layer", step.stream_count());
  Tensor x = builder.save(autodiff::Tape::input(), Workload::LAYER_INPUT);
  const auto add_residual = [&](const std::string& name, Tensor branch) {
    if (model.post_norm())
      branch = autodiff::normalize(builder.tape(), name + " post-norm", branch, step.stream_count() / model.d_model());
    x = autodiff::sum(builder.tape(), name + " residual", branch, x);
  };

  const auto attend = [&](const std::string& name, Tensor normed, const AttentionShape& shape, bool is_cross) {
    return builder.save(builder.leave_block(name, attention_block(builder, normed, shape, is_cross)),
                        Workload::OUT_PROJ);
  };
  AttentionShape shape = attention_of(model, kind);
  Tensor normed = builder.enter_block("attention", x);
  std::optional<Tensor> beside;  // A parallel block's two halves share their collectives.
  if (model.parallel_block()) {
    beside = attention_block(builder, normed, shape, false);
  } else {
    add_residual("attention", attend("attention", normed, shape, false));
  }
  if (model.encoder_layers() > 0 && !kind.in_encoder) {
    shape.is_causal = false;
    add_residual("cross-attention", attend("cross-attention", builder.enter_block("cross-attention", x), shape, true));
  }
  if (!model.parallel_block()) normed = builder.enter_block("mlp", x);

  if (kind.has_experts) add_residual("experts", experts_block(builder, normed));
  if (const int d_ff = kind.has_experts ? model.shared_d_ff() : model.d_ff(); d_ff > 0) {
    const Tensor mlp = mlp_block(builder, kind.has_experts ? "shared expert" : "mlp", normed, d_ff);
    beside = beside ? autodiff::sum(builder.tape(), "block sum", *beside, mlp) : mlp;
  }
  if (beside) add_residual("mlp", builder.save(builder.leave_block("mlp", *beside), Workload::MLP_OUT));

  if (step.trains() && step.work.remat() == Workload::NONE) builder.tape().save_all();
  if (kind.in_encoder) builder.layer().cache_bytes = 0;
  return builder.finish(x);
}

std::map<LayerKind, int> count_kinds(const std::vector<LayerKind>& layers) {
  std::map<LayerKind, int> counts;
  for (const LayerKind& kind : layers) ++counts[kind];
  return counts;
}

}  // namespace podsim
