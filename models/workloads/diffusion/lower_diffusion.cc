#include "models/workloads/diffusion/lower_diffusion.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "engine/base/embedded.h"
#include "models/workloads/batch.h"
#include "models/workloads/transformer/layer.h"

namespace podsim {
namespace {

using Level = DiffusionModel::Level;
using Levels = google::protobuf::RepeatedPtrField<Level>;

// Writes one pass of a batch through some levels, and counts their weights.
class PassWriter {
 public:
  PassWriter(const DiffusionModel& model, const DiffusionWorkload& work, double batch)
      : model_(model), work_(work), batch_(batch), width_(bytes_per_element(work.precision())) {}

  ops::List write(const Levels& levels) {
    for (const Level& level : levels) {
      name_ = level.name() + " ";
      const double pixels = pixels_at(level.shrink());
      for (const int inputs : level.residual_inputs()) residual(pixels, inputs, level.width());
      for (int i = 0; i < level.transformers(); ++i) transformer(pixels, level.width(), level.transformer_layers());
      if (level.has_single_head_attention())
        attention("attention", pixels, level.width(), level.width(), pixels, level.width());
      for (const auto& extra : level.convolutions())
        dense("convolution", pixels_at(extra.shrink()), extra.inputs(), extra.outputs(), 9);
    }
    return std::move(list_);
  }

  double parameters() const { return parameters_; }
  double largest_bytes() const { return largest_bytes_; }

 private:
  double pixels_at(int shrink) const {
    const double side = static_cast<double>(work_.resolution()) / shrink;
    return side * side;
  }

  // A convolution is a matmul over its taps, which reads each input once.
  void dense(const std::string& name, double rows, double inputs, double outputs, double taps = 1) {
    const double m = batch_ * rows;
    list_.push_back(ops::matmul(name_ + name, {m, taps * inputs, outputs}, work_.precision(), m * inputs * width_,
                                taps * inputs * outputs * width_, m * outputs * width_));
    parameters_ += taps * inputs * outputs;
    largest_bytes_ = std::max(largest_bytes_, m * (inputs + outputs) * width_);
  }

  // One pass finds the mean and variance; the next matmul applies them.
  void norm(double rows, double channels) {
    list_.push_back(ops::vector(name_ + "norm", batch_ * rows * channels * width_, 12 * batch_ * rows * channels));
  }

  void residual(double pixels, double inputs, double outputs) {
    norm(pixels, inputs);
    dense("residual", pixels, inputs, outputs, 9);
    norm(pixels, outputs);
    dense("residual", pixels, outputs, outputs, 9);
    if (inputs != outputs) dense("shortcut", pixels, inputs, outputs);
  }

  void attention(const std::string& name, double pixels, double channels, double head_dim, double keys,
                 double key_width) {
    norm(pixels, channels);
    dense(name + " q", pixels, channels, channels);
    dense(name + " kv", keys, key_width, 2 * channels);
    const double heads = batch_ * channels / head_dim;
    const double per_row = batch_ * channels * width_;
    for (Op op : {ops::matmul(name_ + name + " scores", {pixels, head_dim, keys, heads}, work_.precision(),
                              pixels * per_row, keys * per_row, 0),
                  ops::matmul(name_ + name + " values", {pixels, keys, head_dim, heads}, work_.precision(), 0,
                              keys * per_row, pixels * per_row)}) {
      op.mutable_matmul()->set_kernel(Matmul::ATTENTION);
      op.mutable_matmul()->set_vector_ops(4 * heads * pixels * keys);
      list_.push_back(std::move(op));
    }
    dense(name + " output", pixels, channels, channels);
  }

  void transformer(double pixels, double channels, int layers) {
    norm(pixels, channels);
    dense("transformer input", pixels, channels, channels);
    ops::List outer = std::exchange(list_, {});
    const double before = parameters_;
    attention("self-attention", pixels, channels, model_.head_dim(), pixels, channels);
    attention("cross-attention", pixels, channels, model_.head_dim(), model_.text_tokens(), model_.text_width());
    norm(pixels, channels);
    dense("mlp up", pixels, channels, 8 * channels);
    dense("mlp down", pixels, 4 * channels, channels);
    parameters_ += (layers - 1) * (parameters_ - before);
    outer.push_back(ops::repeat(layers, std::move(list_)));
    list_ = std::move(outer);
    dense("transformer output", pixels, channels, channels);
  }

  const DiffusionModel& model_;
  const DiffusionWorkload& work_;
  double batch_;
  double width_;
  std::string name_;
  ops::List list_;
  double parameters_ = 0;
  double largest_bytes_ = 0;
};

const DiffusionModel& find_diffusion_model(const std::string& name) {
  std::vector<std::string> names;
  for (const DiffusionModel& model : diffusion_models()) {
    if (spelling_key(model.name()) == spelling_key(name)) return model;
    names.push_back(model.name());
  }
  throw InputError("model", fmt::format("there is no diffusion model {}", in_quotes(name)), suggest(name, names));
}

Op encode_text(const Architecture& encoder, int tokens, double prompts, DataType type) {
  TransformerStep step{.model = encoder, .sequences = prompts, .activations = type};
  step.work.set_phase(TransformerWorkload::FORWARD);
  step.work.set_sequence(tokens);
  step.work.mutable_choice()->set_precision(type);
  step.work.mutable_choice()->set_weights(type);
  ops::List body;
  for (const Piece& piece : describe_layer(step, {}).pieces) ops::append(body, piece.forward);
  for (Op& op : body) op.set_name(encoder.name() + " " + op.name());
  return ops::repeat(encoder.layers(), std::move(body));
}

}  // namespace

const std::vector<DiffusionModel>& diffusion_models() {
  static const auto models = parse_embedded<DiffusionModel>({
#include "models/workloads/diffusion/data.inc"
  });
  return models;
}

Program lower_diffusion(const DiffusionWorkload& workload, int devices) {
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

  ops::List list;
  double parameters = 0;
  for (const std::string& name : model.text_encoders()) {
    list.push_back(encode_text(find_model(name), model.text_tokens(), prompts, workload.precision()));
    parameters += count_parameters(find_model(name));
  }
  PassWriter unet(model, workload, prompts);
  PassWriter decoder(model, workload, images);
  list.push_back(ops::repeat(workload.steps(), unet.write(model.unet())));
  ops::append(list, decoder.write(model.decoder()));
  parameters += unet.parameters() + decoder.parameters();

  Program program;
  ops::append(program, {ops::allocate("weights", parameters * bytes_per_element(workload.precision()), Op::WEIGHTS),
                        ops::allocate("activations", 2 * std::max(unet.largest_bytes(), decoder.largest_bytes()),
                                      Op::ACTIVATIONS)});
  ops::append(program, std::move(list));
  program.mutable_yield()->set_parameters(parameters);
  program.mutable_yield()->set_images(images * devices);
  return program;
}

}  // namespace podsim
