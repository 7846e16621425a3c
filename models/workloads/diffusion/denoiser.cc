#include "models/workloads/diffusion/denoiser.h"

#include <array>

#include "models/workloads/transformer/blocks/blocks.h"

namespace podsim {
namespace {

using autodiff::Tape;

// The timestep and the prompt give each block shifts, scales and gates: this many vectors for each image.
Tensor modulation(LayerBuilder& builder, const std::string& name, int vectors) {
  const TransformerStep& step = builder.step();
  const double d_model = step.model.d_model();
  const Tensor condition = autodiff::derive(builder.tape(), name + " condition", Tape::input(),
                                            {step.stream().front(), axes::kStream(d_model)});
  return builder.project_exactly(name + " modulation", condition,
                                 {axes::kEmbed(d_model), axes::kMlp(vectors * d_model)});
}

Tensor norm_modulated(LayerBuilder& builder, const std::string& name, Tensor x, Tensor by) {
  return builder.norm(name, autodiff::map(builder.tape(), name + " shift", {x, by}, {.vector_ops = 2}));
}

Tensor add_gated(LayerBuilder& builder, const std::string& name, Tensor branch, Tensor by, Tensor stream) {
  return autodiff::sum(builder.tape(), name + " residual",
                       autodiff::map(builder.tape(), name + " gating", {branch, by}, {.vector_ops = 1}), stream);
}

// Flux's first blocks. Image and text have weights of their own, and meet only in attention.
Layer double_block(const TransformerStep& step, double text_tokens) {
  LayerBuilder builder(step, "double block", step.stream());
  Tape& tape = builder.tape();
  const Dim embed = axes::kEmbedAttention(step.model.d_model());
  const Dim heads = axes::kQWeightHeads(step.model.heads());
  const Dim head_dim = axes::kHeadDim(step.model.head_dim());
  const char length = axes::kLength.letter;
  const auto part_streams = [&](const char* name, Tensor x) {
    return autodiff::cut(tape, name, x, length, {step.work.sequence() - text_tokens, text_tokens});
  };
  constexpr std::array kSuffixes = {" q", " k", " v"};
  const std::array<std::string, 2> names = {"image", "text"};

  std::vector<Tensor> streams =
      part_streams("streams", builder.save(Tape::input(), {TransformerWorkload::LAYER_INPUT}));
  std::array<Tensor, 2> modulations;
  std::array<std::vector<Tensor>, 3> qkv;
  for (std::size_t i = 0; i < names.size(); ++i) {
    modulations[i] = modulation(builder, names[i], 6);
    const Tensor normed = norm_modulated(builder, names[i] + " attention", streams[i], modulations[i]);
    for (std::size_t part = 0; part < qkv.size(); ++part)
      qkv[part].push_back(builder.project(names[i] + kSuffixes[part], normed, {embed, heads, head_dim}));
  }
  const auto rotated = [&](const char* name, const std::vector<Tensor>& parts) {
    return rotate_heads(builder, name, autodiff::concatenate(tape, name, parts, length));
  };
  const AttentionInputs inputs{
      "attention", builder.save(rotated("attention q", qkv[0]), {TransformerWorkload::Q}),
      builder.save(rotated("attention k", qkv[1]), {TransformerWorkload::K}),
      builder.save(autodiff::concatenate(tape, "attention v", qkv[2], length), {TransformerWorkload::V})};
  const std::vector<Tensor> contexts =
      part_streams("contexts", attend_to_sequence(builder, inputs, attention_of(step, Architecture::ATTENTION)));
  for (std::size_t i = 0; i < names.size(); ++i) {
    const Tensor attended = builder.project(names[i] + " attention output", contexts[i], {heads, head_dim, embed});
    const Tensor x = add_gated(builder, names[i] + " attention", attended, modulations[i], streams[i]);
    const std::string mlp = names[i] + " mlp";
    const Tensor y = mlp_block(builder, mlp, norm_modulated(builder, mlp, x, modulations[i]), step.model.d_ff());
    streams[i] = add_gated(builder, mlp, y, modulations[i], x);
  }
  return builder.finish_layer(autodiff::concatenate(tape, "streams", streams, length));
}

// Flux's later blocks, in which attention runs beside the MLP.
Layer single_block(const TransformerStep& step) {
  LayerBuilder builder(step, "single block", step.stream());
  const Tensor x = builder.save(Tape::input(), {TransformerWorkload::LAYER_INPUT});
  const Tensor by = modulation(builder, "block", 3);
  const Tensor normed = norm_modulated(builder, "block", x, by);
  const Tensor attended = attention_block(builder, normed, Architecture::ATTENTION, LayerKind());
  const Tensor both =
      autodiff::sum(builder.tape(), "block sum", attended, mlp_block(builder, "mlp", normed, step.model.d_ff()));
  return builder.finish_layer(add_gated(builder, "block", both, by, x));
}

// Wan's block. All blocks share one projection of the timestep, so its modulation costs no matmul.
Layer cross_block(const TransformerStep& step) {
  return describe_layer(step, {.blocks = {Architecture::ATTENTION, Architecture::CROSS_ATTENTION, Architecture::MLP},
                               .d_ff = step.model.d_ff()});
}

}  // namespace

Architecture architecture_of(const DiffusionModel& model) {
  const DiffusionModel::Transformer& transformer = model.transformer();
  Architecture architecture;
  architecture.set_name(model.name());
  architecture.set_d_model(transformer.d_model());
  architecture.set_d_ff(transformer.d_ff());
  architecture.set_head_dim(model.head_dim());
  architecture.set_heads(transformer.d_model() / model.head_dim());
  architecture.set_kv_heads(architecture.heads());
  architecture.set_bidirectional(true);
  architecture.set_qk_norm(true);
  return architecture;
}

int latent_frames(const DiffusionModel& model, const DiffusionWorkload& work) {
  return model.has_frames_per_latent() ? 1 + (work.frames() - 1) / model.frames_per_latent() : 1;
}

double denoiser_tokens(const DiffusionModel& model, const DiffusionWorkload& work) {
  const DiffusionModel::Transformer& transformer = model.transformer();
  const double patches =
      static_cast<double>(work.height()) * work.width() / transformer.shrink() / transformer.shrink();
  return latent_frames(model, work) * patches + (transformer.cross_blocks() > 0 ? 0 : model.text_tokens());
}

std::vector<LayerRun> describe_denoiser(const DiffusionModel& model, const TransformerStep& step) {
  const DiffusionModel::Transformer& transformer = model.transformer();
  std::vector<LayerRun> runs;
  if (transformer.double_blocks() > 0)
    runs.push_back({double_block(step, model.text_tokens()), transformer.double_blocks()});
  if (transformer.single_blocks() > 0) runs.push_back({single_block(step), transformer.single_blocks()});
  if (transformer.cross_blocks() > 0) runs.push_back({cross_block(step), transformer.cross_blocks()});
  return runs;
}

double denoiser_flops(const DiffusionModel& model, double tokens) {
  const DiffusionModel::Transformer& transformer = model.transformer();
  const double d = transformer.d_model();
  const double text = model.text_tokens();
  const double of_any = tokens * (8 * d * d + 4 * d * transformer.d_ff() + 4 * tokens * d);
  const double of_cross = 4 * d * (d * (tokens + text) + tokens * text);
  return (transformer.double_blocks() + transformer.single_blocks()) * of_any +
         transformer.cross_blocks() * (of_any + of_cross);
}

}  // namespace podsim
