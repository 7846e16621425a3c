#include "models/workloads/diffusion/lower_diffusion.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/base/text.h"
#include "models/compiler/compile.h"
#include "models/workloads/batch.h"
#include "models/workloads/diffusion/denoiser.h"
#include "models/workloads/diffusion/levels.h"
#include "models/workloads/transformer/pipeline_stage.h"
#include "models/workloads/transformer/resolve_step.h"
#include "models/workloads/transformer/workload_defaults.h"

namespace podsim {
namespace {

using MeshAxes = std::vector<autodiff::Mesh::Axis>;

std::int64_t images_of(const DiffusionWorkload& work, const Fabric& fabric) {
  return work.has_batch() ? work.batch() : std::int64_t{work.batch_per_device()} * fabric.devices();
}

// Guidance passes each image through the denoiser twice.
int passes_of(const DiffusionWorkload& work) {
  const bool guides = work.guidance() && work.phase() == DiffusionWorkload::GENERATE;
  return guides && !find_diffusion_model(work.model()).has_distilled_guidance() ? 2 : 1;
}

// The encoders' weights are sharded over `axes`.
void encode_text(const DiffusionModel& model, double prompts, DataType type, MeshAxes axes,
                 autodiff::GraphWriter& writer) {
  for (autodiff::Mesh::Axis& axis : axes) axis.role = "fsdp";
  const autodiff::Mesh mesh(std::move(axes), find_rules("prefill").rules);
  const int shards = mesh.ways(mesh.all());
  for (const DiffusionModel::TextEncoder& own : model.text_encoders()) {
    const Architecture& encoder = find_model(own.model());
    TransformerStep step{.model = encoder, .mesh = mesh, .batch = prompts * shards, .activations = type};
    step.work.set_phase(TransformerWorkload::FORWARD);
    step.work.set_sequence(own.has_tokens() ? own.tokens() : model.text_tokens());
    step.work.mutable_choice()->set_precision(type);
    step.work.mutable_choice()->set_weights(type);
    autodiff::DeviceTape layer = describe_layer(step, layers_of(encoder).front()).tape;
    layer.prefix_names(encoder.name() + " ");
    autodiff::Scan(writer, layer, encoder.layers(), {}).forward(std::nullopt);
    writer.hold(encoder.name() + " embedding", bytes_per_element(type) * encoder.vocab() * encoder.d_model() / shards,
                Op::WEIGHTS);
  }
}

Canvas canvas_of(const DiffusionWorkload& work, double images) {
  return {std::ceil(images), static_cast<double>(work.height()), static_cast<double>(work.width()),
          images / std::ceil(images)};
}

// As in MaxDiffusion, an `fsdp` axis that the batch cannot fill splits the tokens.
void spread_batch(TransformerStep& step, std::int64_t sequences, const std::string& field, Notices& notices) {
  MeshAxes own = step.mesh.axes();
  for (autodiff::Mesh::Axis& axis : own) {
    if (axis.role == "stage" || axis.role == "expert") {
      throw InputError("model", fmt::format("a diffusion transformer has no use for the mesh axis `{}`", axis.name),
                       "use data, fsdp, context and tensor");
    }
    if (!axis.role.starts_with("fsdp") || sequences % step.mesh.ways(axes::kBatch) == 0) continue;
    axis.role = "context";
    notices.warn(
        "axis_splits_tokens",
        fmt::format("the batch cannot fill {}={}, so that axis splits each image's tokens", axis.name, axis.size));
  }
  step.mesh = {std::move(own), find_rules("maxdiffusion").rules};
  step.batch = static_cast<double>(sequences);
  const autodiff::Group over = step.mesh.group(step.mesh.axes_of(axes::kBatch));
  split_batch(sequences, over.size, field, join(over.axes, " x "));
}

TransformerStep denoising_step(const DiffusionModel& model, const DiffusionWorkload& work, const Placement& placement,
                               const Pod& pod, Notices& notices) {
  constexpr double kMostTokens = 1e9;
  const double tokens = denoiser_tokens(model, work);
  if (tokens > kMostTokens)
    throw InputError("frames", "the video passes the limit of a billion tokens", "give fewer frames or pixels");
  TransformerWorkload own;
  own.set_phase(work.phase() == DiffusionWorkload::TRAIN ? TransformerWorkload::TRAIN : TransformerWorkload::FORWARD);
  own.set_context_method(work.context_method());
  own.set_remat(work.remat());
  own.mutable_choice()->set_precision(work.precision());
  own.mutable_choice()->set_weights(work.weights());
  own.mutable_choice()->set_flash_attention(work.flash_attention());
  TransformerStep step = place_step(own, architecture_of(model), placement, pod);
  spread_batch(step, images_of(work, pod.fabric) * passes_of(work), work.has_batch() ? "batch" : "batch_per_device",
               notices);
  step.work.set_sequence(static_cast<int>(step.mesh.local(axes::kLength(tokens))) * step.mesh.ways(step.context()));
  step.text_tokens = model.text_tokens();
  warn_of_mesh(step, notices);
  return step;
}

// All devices share in decoding, which for a video takes one frame of the latent at a time.
Program generate(const DiffusionModel& model, const DiffusionWorkload& work, const TransformerStep& step,
                 const Pod& pod, bool encodes_text) {
  autodiff::GraphWriter writer;
  MeshAxes shared = step.mesh.axes();
  std::erase_if(shared, [](const autodiff::Mesh::Axis& axis) { return axis.role == "data"; });
  if (encodes_text) encode_text(model, step.sequences(), step.activations, std::move(shared), writer);
  const std::vector<LayerRun> runs = describe_denoiser(model, step);
  writer.loop("denoising steps", work.steps(), {}, [&] {
    std::optional<compiler::NodeId> stream;
    for (const auto& [layer, count] : runs) stream = autodiff::Scan(writer, layer.tape, count, {}).forward(stream);
  });
  DiffusionWorkload decoding = work;
  decoding.set_precision(step.activations);
  const Canvas canvas = canvas_of(work, static_cast<double>(images_of(work, pod.fabric)) / pod.fabric.devices());
  writer.loop("decoding", latent_frames(model, work), {},
              [&] { write_levels(model, model.decoder(), decoding, canvas, writer); });
  return compiler::compile(writer.take_graph(), pod.device, pod.stack);
}

Program generate(const DiffusionModel& model, const DiffusionWorkload& work, const TransformerStep& step,
                 const Pod& pod, Notices& notices) {
  Program whole = generate(model, work, step, pod, true);
  if (compiler::peak_bytes(whole) <= pod.device.hbm_capacity()) return whole;
  notices.warn("prompts_encoded_beforehand",
               "the text encoders do not fit beside the denoiser, so prompts are taken to be encoded beforehand");
  return generate(model, work, step, pod, false);
}

Program train(const DiffusionModel& model, const TransformerStep& step, const Pod& pod) {
  StageLayers layers{describe_denoiser(model, step)};
  layers.chunk_of_run.resize(layers.runs.size());
  return compiler::compile(PipelineStage(step, 0, std::move(layers)).write_step(), pod.device, pod.stack);
}

}  // namespace

double count_parameters(const DiffusionModel& model) {
  constexpr int kAnySide = 1024;
  autodiff::GraphWriter unused;
  double count = 0;
  for (const auto* levels : {&model.unet(), &model.decoder()})
    count += write_levels(model, *levels, DiffusionWorkload(), {1, kAnySide, kAnySide}, unused);
  for (const DiffusionModel::TextEncoder& encoder : model.text_encoders())
    count += count_parameters(find_model(encoder.model()));
  if (!model.has_transformer()) return count;
  TransformerStep step = TransformerStep::of_one_token(architecture_of(model));
  step.work.set_sequence(kAnySide);
  for (const auto& [layer, layers] : describe_denoiser(model, step)) count += layers * layer.parameters;
  return count;
}

Program lower_unet(const DiffusionWorkload& work, const Pod& pod) {
  const DiffusionModel& model = find_diffusion_model(work.model());
  const int devices = pod.fabric.devices();
  const auto images = static_cast<double>(split_batch(images_of(work, pod.fabric), devices, "batch", "the devices"));
  const double prompts = images * passes_of(work);

  autodiff::GraphWriter writer;
  encode_text(model, prompts, work.precision(), {}, writer);
  writer.loop("denoising steps", work.steps(), {},
              [&] { write_levels(model, model.unet(), work, canvas_of(work, prompts), writer); });
  write_levels(model, model.decoder(), work, canvas_of(work, images), writer);

  Program program = compiler::compile(writer.take_graph(), pod.device, pod.stack);
  program.mutable_yield()->set_parameters(count_parameters(model));
  program.mutable_yield()->set_images(images * devices);
  return program;
}

std::string default_mesh(const DiffusionWorkload& work, const Fabric& fabric) {
  const std::int64_t of_slice = std::max<std::int64_t>(1, images_of(work, fabric) * passes_of(work) / fabric.slices());
  const std::int64_t ways = std::gcd(of_slice, fabric.devices_per_slice());
  return fmt::format("{}={}{}", work.phase() == DiffusionWorkload::TRAIN ? "fsdp" : "data", ways,
                     ways < fabric.devices_per_slice() ? ",context=-1" : "");
}

Program lower_diffusion_transformer(const DiffusionWorkload& work, const Placement& placement, const Pod& pod,
                                    Notices& notices) {
  const DiffusionModel& model = find_diffusion_model(work.model());
  const TransformerStep step = denoising_step(model, work, placement, pod, notices);
  Program program = step.trains() ? train(model, step, pod) : generate(model, work, step, pod, notices);

  Yield& yield = *program.mutable_yield();
  yield.set_parameters(count_parameters(model));
  yield.set_images(static_cast<double>(images_of(work, pod.fabric)));
  yield.set_model_flops(step.batch * (step.trains() ? 3 : work.steps()) *
                        denoiser_flops(model, denoiser_tokens(model, work)));
  return program;
}

}  // namespace podsim
