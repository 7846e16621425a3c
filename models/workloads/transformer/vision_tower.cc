// The tower is an encoder on the step's own mesh, and each tile of an image is one of its sequences. As in MaxText, the
// projector is trained even where the tower is frozen.
#include "models/workloads/transformer/vision_tower.h"

#include <algorithm>

#include "models/workloads/transformer/blocks/blocks.h"

namespace podsim {
namespace {

using Workload = TransformerWorkload;

// A decoding step holds the tower's weights, and a server's runs it only for the images that begin in it.
int images_run(const TransformerStep& step) {
  return step.ragged ? step.ragged->images : (step.decodes() ? 0 : step.choice().images());
}

TransformerStep tower_of(const TransformerStep& step) {
  const Architecture::Vision& vision = step.model.vision();
  TransformerStep tower{.work = step.work,
                        .mesh = step.mesh,
                        .batch = step.batch * std::max(1, images_run(step)) * vision.tiles(),
                        .activations = step.activations,
                        .kernels = step.kernels};
  tower.model.set_layers(vision.layers());
  tower.model.set_d_model(vision.d_model());
  tower.model.set_heads(vision.heads());
  tower.model.set_d_ff(vision.d_ff());
  tower.model.set_gated_mlp(vision.gated_mlp());
  tower.model.set_bidirectional(true);
  tower.model.set_vocab(1);
  complete_architecture(tower.model);
  Workload& work = tower.work;
  work.set_phase(step.trains() && work.train_vision() ? Workload::TRAIN : Workload::FORWARD);
  work.set_sequence(vision.patches());
  work.clear_document_tokens();
  work.clear_context_method();
  work.mutable_choice()->clear_quantisation();
  if (work.has_vision_flash_attention()) work.mutable_choice()->set_flash_attention(work.vision_flash_attention());
  return tower;
}

Layer describe_patches(const TransformerStep& tower, const Architecture::Vision& vision) {
  const Dim pixels = {'j', static_cast<double>(vision.patch_values())};
  LayerBuilder builder(tower, "vision patches", tower.tokens_by({pixels}));
  return builder.finish(
      builder.project_exactly("vision patches", autodiff::Tape::input(), {pixels, axes::kEmbed(vision.d_model())}));
}

// Pools the tower's result, which is the builder's input, and projects it into the language model's stream.
Tensor project_images(LayerBuilder& builder) {
  const Architecture& model = builder.step().model;
  const Architecture::Vision& vision = model.vision();
  autodiff::Tape& tape = builder.tape();
  autodiff::Dims shape = tape.shape(autodiff::Tape::input());
  const int tokens = vision.patches() / vision.pooling();
  shape[1].size = tokens;
  shape[2] = {'j', static_cast<double>(vision.d_model()) * (vision.concatenates() ? vision.pooling() : 1)};
  const Tensor pooled = autodiff::reduce(tape, "vision pooling", {builder.norm("vision", autodiff::Tape::input())},
                                         shape, {.vector_ops = 2});
  std::optional<Tensor> all;
  for (int tap = 0; tap <= vision.taps(); ++tap) {
    Tensor x = pooled;
    for (const int width : vision.projector()) {
      const Dim given = tape.shape(x).back();
      x = builder.project_exactly("vision projector", x, {given, {given.letter == 'j' ? 'i' : 'j', 1.0 * width}});
    }
    x = builder.project_exactly("vision projector", x, {tape.shape(x).back(), axes::kEmbed(model.d_model())});
    all = all ? autodiff::sum(tape, "vision taps", *all, x) : x;
  }
  return all.value_or(pooled);
}

Layer describe_projector(const TransformerStep& step, const TransformerStep& tower) {
  LayerBuilder builder(step, "vision projector", tower.stream());
  return builder.finish(project_images(builder));
}

Layer describe_embedding_with_images(const TransformerStep& step, const TransformerStep& tower) {
  LayerBuilder builder(step, "embedding", tower.stream());
  builder.layer().is_vocabulary = true;
  autodiff::Tape& tape = builder.tape();
  const Tensor images = project_images(builder);
  const Tensor ids = autodiff::derive(tape, "tokens", images, step.tokens_by({}));
  const Tensor text = embed_tokens(builder, "embedding", ids, LayerBuilder::Owner::kLayer);
  return builder.finish(autodiff::linear_map(tape, "image tokens", {text, images}, {.vector_ops = 1}));
}

std::vector<LayerRun> describe_tower(const TransformerStep& tower, const Architecture::Vision& vision) {
  const LayerKind kind = layers_of(tower.model).front();
  return {{describe_patches(tower, vision), 1}, {describe_layers(tower, {&kind, 1}, "vision "), vision.layers()}};
}

}  // namespace

int tokens_of_image(const Architecture::Vision& vision) {
  return vision.tiles() * (vision.patches() / vision.pooling());
}

std::vector<LayerRun> describe_inputs(const TransformerStep& step) {
  if (step.choice().images() == 0) return {{describe_embedding(step), 1}};
  const TransformerStep tower = tower_of(step);
  const bool is_idle = images_run(step) == 0;
  std::vector<LayerRun> runs = describe_tower(tower, step.model.vision());
  if (is_idle) runs.push_back({describe_projector(step, tower), 1});
  for (LayerRun& run : runs) {
    run.layer.is_frozen = !tower.trains();
    run.layer.is_idle = is_idle;
    run.layer.cache_bytes = 0;
    run.layer.sequence_kernels.clear();
  }
  runs.push_back({is_idle ? describe_embedding(step) : describe_embedding_with_images(step, tower), 1});
  return runs;
}

double count_vision_parameters(const Architecture& model) {
  const TransformerStep step = TransformerStep::of_one_token(model);
  const TransformerStep tower = tower_of(step);
  double count = describe_projector(step, tower).parameters;
  for (const auto& [layer, times] : describe_tower(tower, model.vision())) count += times * layer.parameters;
  return count;
}

double vision_flops(const TransformerStep& step) {
  if (images_run(step) == 0) return 0;
  const Architecture::Vision& vision = step.model.vision();
  const TransformerStep alone = TransformerStep::of_one_token(step.model);
  const TransformerStep tower = tower_of(alone);
  const bool is_trained = step.work.train_vision();
  double flops = 2 * step.weight_passes() * describe_projector(alone, tower).active_weights * tokens_of_image(vision);
  for (const auto& [layer, times] : describe_tower(tower, vision)) {
    flops += (2 * (is_trained ? step.weight_passes() : 1) * layer.active_weights +
              (is_trained ? step.passes() : 1) * layer.attention_flops) *
             times * vision.patches() * vision.tiles();
  }
  return images_run(step) * flops;
}

}  // namespace podsim
