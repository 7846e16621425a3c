#include "models/workloads/diffusion/lower_diffusion.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "engine/base/embedded.h"
#include "models/compiler/compile.h"
#include "models/program/ops.h"
#include "models/workloads/autodiff/scan.h"
#include "models/workloads/batch.h"
#include "models/workloads/transformer/layer.h"

namespace podsim {
namespace {

using Level = DiffusionModel::Level;
using Levels = google::protobuf::RepeatedPtrField<Level>;
using autodiff::Tape;
using autodiff::Tensor;

// Writes one pass of a batch through some levels, and counts their weights.
class PassWriter {
 public:
  PassWriter(const DiffusionModel& model, const DiffusionWorkload& work, double batch, autodiff::GraphWriter& writer)
      : model_(model), work_(work), batch_(batch), writer_(writer) {}

  void write(const Levels& levels) {
    for (const Level& level : levels) {
      name_ = level.name() + " ";
      side_ = side_at(level.shrink());
      const double width = level.width();
      for (const int inputs : level.residual_inputs())
        block("residual", inputs, 1, [&](Tape& tape) { return residual(tape, inputs, width); });
      for (int i = 0; i < level.transformers(); ++i) transformer(width, level.transformer_layers());
      if (level.has_single_head_attention())
        block("attention", width, 1,
              [&](Tape& tape) { return attention(tape, "attention", Tape::input(), width, width, false); });
      for (const auto& extra : level.convolutions()) {
        side_ = side_at(extra.shrink());
        block("convolution", extra.inputs(), 1, [&](Tape& tape) {
          return convolve(tape, "convolution", Tape::input(), extra.inputs(), extra.outputs());
        });
      }
    }
  }

  double parameters() const { return parameters_; }

 private:
  double side_at(int shrink) const { return static_cast<double>(work_.resolution()) / shrink; }
  double rows() const { return batch_ * side_ * side_; }

  // Runs `count` blocks on an image of `channels` channels. `body` records one of them.
  template <typename Body>
  void block(const std::string& name, double channels, int count, const Body& body) {
    Tape tape(name_ + name, rows() * channels, work_.precision(), false);
    const double before = parameters_;
    tape.finish(body(tape));
    parameters_ += (count - 1) * (parameters_ - before);
    stream_ = autodiff::Scan(writer_, tape, count, {}).forward(stream_);
  }

  Tensor weights(Tape& tape, const std::string& name, double count) {
    parameters_ += count;
    return autodiff::argument(tape, name_ + name + " weights", count, work_.precision(), Op::WEIGHTS);
  }

  Tensor dense(Tape& tape, const std::string& name, Tensor x, double inputs, double outputs) {
    return autodiff::multiply(tape, name_ + name, x, weights(tape, name, inputs * outputs),
                              ops::matmul("", {tape.count(x) / inputs, inputs, outputs}, work_.precision()));
  }

  Tensor convolve(Tape& tape, const std::string& name, Tensor x, double inputs, double outputs) {
    constexpr int kWindow = 3;
    return autodiff::multiply(tape, name_ + name, x, weights(tape, name, kWindow * kWindow * inputs * outputs),
                              ops::convolution({batch_, side_, kWindow, inputs, outputs}, work_.precision()));
  }

  Tensor norm(Tape& tape, Tensor x) const { return autodiff::normalize(tape, name_ + "norm", x, rows()); }

  Tensor activate(Tape& tape, const std::vector<Tensor>& inputs) const {
    return autodiff::map(tape, name_ + "activation", inputs, {.vector_ops = 5, .transcendentals = 1});
  }

  Tensor residual(Tape& tape, double inputs, double outputs) {
    Tensor y = convolve(tape, "residual", activate(tape, {norm(tape, Tape::input())}), inputs, outputs);
    const Tensor shortcut = inputs == outputs ? Tape::input() : dense(tape, "shortcut", Tape::input(), inputs, outputs);
    y = convolve(tape, "residual", activate(tape, {norm(tape, y)}), outputs, outputs);
    return autodiff::sum(tape, name_ + "residual sum", y, shortcut);
  }

  Tensor attend(Tape& tape, const std::string& name, const std::vector<Tensor>& qkv, double keys, double heads,
                double head_dim) const {
    constexpr double kFewestFlashKeys = 4096;  // As in MaxDiffusion.
    const double queries = side_ * side_;
    if (!work_.flash_attention() || keys < kFewestFlashKeys)
      return autodiff::plain_attention(tape, name, qkv, {batch_ * heads, queries, keys, head_dim, head_dim});
    Op op;
    Attention& kernel = *op.mutable_attention();
    kernel.set_batch(ops::whole(batch_));
    kernel.set_queries(ops::whole(queries));
    kernel.set_keys(ops::whole(keys));
    kernel.set_heads(ops::whole(heads));
    kernel.set_head_dim(ops::whole(head_dim));
    kernel.set_dtype(work_.precision());
    return autodiff::kernel(tape, name, qkv, rows() * heads * head_dim, std::move(op));
  }

  Tensor attention(Tape& tape, const std::string& name, Tensor x, double channels, double head_dim, bool is_cross) {
    const Tensor normed = norm(tape, x);
    const double keys = is_cross ? model_.text_tokens() : side_ * side_;
    const double key_width = is_cross ? model_.text_width() : channels;
    const Tensor source =
        is_cross ? tape.add(name_ + "text", tape.make(compiler::Kind::kEmpty, {}, batch_ * keys * key_width)) : normed;
    const Tensor q = dense(tape, name + " q", normed, channels, channels);
    const Tensor k = dense(tape, name + " k", source, key_width, channels);
    const Tensor v = dense(tape, name + " v", source, key_width, channels);
    const Tensor context = attend(tape, name_ + name, {q, k, v}, keys, channels / head_dim, head_dim);
    return autodiff::sum(tape, name_ + name + " residual", dense(tape, name + " output", context, channels, channels),
                         x);
  }

  void transformer(double channels, int layers) {
    block("transformer input", channels, 1,
          [&](Tape& tape) { return dense(tape, "transformer input", norm(tape, Tape::input()), channels, channels); });
    block("transformer layer", channels, layers, [&](Tape& tape) {
      Tensor x = attention(tape, "self-attention", Tape::input(), channels, model_.head_dim(), false);
      x = attention(tape, "cross-attention", x, channels, model_.head_dim(), true);
      const Tensor normed = norm(tape, x);
      const Tensor hidden = activate(tape, {dense(tape, "mlp gate", normed, channels, 4 * channels),
                                            dense(tape, "mlp up", normed, channels, 4 * channels)});
      return autodiff::sum(tape, name_ + "mlp residual", dense(tape, "mlp down", hidden, 4 * channels, channels), x);
    });
    block("transformer output", channels, 1,
          [&](Tape& tape) { return dense(tape, "transformer output", Tape::input(), channels, channels); });
  }

  const DiffusionModel& model_;
  const DiffusionWorkload& work_;
  double batch_;
  autodiff::GraphWriter& writer_;
  std::string name_;  // Of the level.
  double side_ = 0;
  std::optional<compiler::NodeId> stream_;
  double parameters_ = 0;
};

const DiffusionModel& find_diffusion_model(const std::string& name) {
  std::vector<std::string> names;
  for (const DiffusionModel& model : diffusion_models()) {
    if (spelling_key(model.name()) == spelling_key(name)) return model;
    names.push_back(model.name());
  }
  throw InputError("model", fmt::format("there is no diffusion model {}", in_quotes(name)), suggest(name, names));
}

void encode_text(const Architecture& encoder, int tokens, double prompts, DataType type,
                 autodiff::GraphWriter& writer) {
  TransformerStep step{.model = encoder, .sequences = prompts, .activations = type};
  step.work.set_phase(TransformerWorkload::FORWARD);
  step.work.set_sequence(tokens);
  step.work.mutable_choice()->set_precision(type);
  step.work.mutable_choice()->set_weights(type);
  Tape layer = describe_layer(step, {}).tape;
  for (Tensor tensor; tensor < layer.end(); ++tensor)
    layer[tensor].node.description = autodiff::described_as(encoder.name() + " " + layer.name_of(tensor));
  autodiff::Scan(writer, layer, encoder.layers(), {}).forward(std::nullopt);
  writer.add({.kind = compiler::Kind::kArgument,
              .bytes = bytes_per_element(type) * encoder.vocab() * encoder.d_model(),
              .holds = Op::WEIGHTS,
              .description = autodiff::described_as(encoder.name() + " embedding")});
}

}  // namespace

const std::vector<DiffusionModel>& diffusion_models() {
  static const auto models = parse_embedded<DiffusionModel>({
#include "models/workloads/diffusion/data.inc"
  });
  return models;
}

double count_parameters(const DiffusionModel& model) {
  const DiffusionWorkload usual;
  autodiff::GraphWriter unused;
  PassWriter pass(model, usual, 1, unused);
  pass.write(model.unet());
  pass.write(model.decoder());
  double count = pass.parameters();
  for (const std::string& name : model.text_encoders()) count += count_parameters(find_model(name));
  return count;
}

Program lower_diffusion(const DiffusionWorkload& workload, const Pod& pod) {
  const int devices = pod.fabric.devices();
  const DiffusionModel& model = find_diffusion_model(workload.model());
  int coarsest = 1;
  for (const Level& level : model.unet()) coarsest = std::max(coarsest, level.shrink());
  if (const int below = workload.resolution() / coarsest * coarsest; below != workload.resolution()) {
    throw InputError(
        "resolution", fmt::format("{} is no multiple of {}", workload.resolution(), coarsest),
        fmt::format("the nearest that work are {} and {}", below > 0 ? below : 2 * coarsest, below + coarsest));
  }
  if (workload.has_batch() == workload.has_batch_per_device())
    throw InputError("batch", "the batch must be given once", "give `batch` or `batch_per_device`");
  const auto images =
      static_cast<double>(workload.has_batch() ? split_batch(workload.batch(), devices, "batch", "the devices")
                                               : workload.batch_per_device());
  const double prompts = images * (workload.guidance() ? 2 : 1);

  autodiff::GraphWriter writer;
  for (const std::string& name : model.text_encoders()) {
    encode_text(find_model(name), model.text_tokens(), prompts, workload.precision(), writer);
  }
  PassWriter unet(model, workload, prompts, writer);
  PassWriter decoder(model, workload, images, writer);
  writer.loop("denoising steps", workload.steps(), {}, [&] { unet.write(model.unet()); });
  decoder.write(model.decoder());

  Program program = compiler::compile(writer.graph(), pod.device, compiler::options_of(pod.stack));
  program.mutable_yield()->set_parameters(count_parameters(model));
  program.mutable_yield()->set_images(images * devices);
  return program;
}

}  // namespace podsim
