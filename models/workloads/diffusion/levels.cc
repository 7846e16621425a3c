#include "models/workloads/diffusion/levels.h"

#include <cmath>

#include "models/program/ops.h"
#include "models/workloads/autodiff/manual.h"
#include "models/workloads/autodiff/scan.h"

namespace podsim {
namespace {

using Level = DiffusionModel::Level;
using Levels = google::protobuf::RepeatedPtrField<Level>;
using autodiff::Tape;
using autodiff::Tensor;

// Writes one pass of a batch through some levels, and counts their weights.
class PassWriter {
 public:
  PassWriter(const DiffusionModel& model, const DiffusionWorkload& work, const Canvas& canvas,
             autodiff::GraphWriter& writer)
      : model_(model), work_(work), canvas_(canvas), writer_(writer) {}

  double write(const Levels& levels) {
    for (const Level& level : levels) {
      name_ = level.name() + " ";
      set_grid(level.shrink(), level.frames());
      const double width = level.width();
      for (const int inputs : level.residual_inputs())
        block("residual", inputs, 1, [&](Tape& tape) { return residual(tape, inputs, width); });
      for (int i = 0; i < level.transformers(); ++i) transformer(width, level.transformer_layers());
      if (level.has_single_head_attention())
        block("attention", width, 1,
              [&](Tape& tape) { return attention(tape, "attention", Tape::input(), width, width, false); });
      for (const auto& extra : level.convolutions()) {
        set_grid(extra.shrink(), extra.frames());
        block("convolution", extra.inputs(), 1, [&](Tape& tape) {
          return convolve(tape, "convolution", Tape::input(), extra.inputs(), extra.outputs());
        });
      }
    }
    return parameters_;
  }

 private:
  void set_grid(int shrink, int frames) {
    frames_ = frames;
    height_ = std::ceil(canvas_.height * canvas_.row_share / shrink);
    width_ = canvas_.width / shrink;
  }
  double pixels() const { return frames_ * height_ * width_; }
  double rows() const { return canvas_.images * pixels(); }

  // Runs `count` blocks on an image of `channels` channels. `body` records one of them.
  template <typename Body>
  void block(const std::string& name, double channels, int count, const Body& body) {
    const autodiff::Mesh one_device;
    Tape tape(name_ + name, one_device, autodiff::rows_of(rows(), channels), work_.precision(), false);
    const double before = parameters_;
    tape.finish(body(tape));
    parameters_ += (count - 1) * (parameters_ - before);
    stream_ = autodiff::Scan(writer_, autodiff::partition(tape), count, {}).forward(stream_);
  }

  Tensor weights(Tape& tape, const std::string& name, double inputs, double outputs) {
    parameters_ += inputs * outputs;
    return autodiff::argument(tape, name_ + name + " weights", {{'w', inputs}, {'o', outputs}}, work_.precision(),
                              Op::WEIGHTS);
  }

  Tensor dense(Tape& tape, const std::string& name, Tensor x, double inputs, double outputs) {
    const double count = tape.count(x) / inputs;
    const Tensor y =
        autodiff::einsum(tape, name_ + name, autodiff::reshape(tape, x, autodiff::rows_of(count, inputs)),
                         weights(tape, name, inputs, outputs), {{'n', count}, {'o', outputs}}, work_.precision());
    return autodiff::reshape(tape, y, autodiff::rows_of(count, outputs));
  }

  // With `spans_frames`, it also runs along a video's time.
  Tensor convolve(Tape& tape, const std::string& name, Tensor x, double inputs, double outputs,
                  bool spans_frames = false) {
    constexpr int kWindow = 3;
    ops::ConvolutionShape shape{canvas_.images * frames_, {height_, width_}, {kWindow, kWindow}, inputs, outputs};
    if (spans_frames)
      shape = {canvas_.images, {frames_, height_, width_}, {kWindow, kWindow, kWindow}, inputs, outputs};
    const double taps = std::pow(kWindow, shape.window.size());
    return autodiff::multiply(tape, name_ + name, x, weights(tape, name, taps * inputs, outputs),
                              autodiff::rows_of(rows(), outputs),
                              autodiff::Products(ops::convolution(shape, work_.precision())));
  }

  Tensor norm(Tape& tape, Tensor x) const { return autodiff::normalize(tape, name_ + "norm", x); }

  Tensor activate(Tape& tape, const std::vector<Tensor>& inputs) const {
    return autodiff::map(tape, name_ + "activation", inputs, {.vector_ops = 5, .transcendentals = 1});
  }

  Tensor residual(Tape& tape, double inputs, double outputs) {
    Tensor y = convolve(tape, "residual", activate(tape, {norm(tape, Tape::input())}), inputs, outputs,
                        model_.has_frames_per_latent());
    const Tensor shortcut = inputs == outputs ? Tape::input() : dense(tape, "shortcut", Tape::input(), inputs, outputs);
    y = convolve(tape, "residual", activate(tape, {norm(tape, y)}), outputs, outputs, model_.has_frames_per_latent());
    return autodiff::sum(tape, name_ + "residual sum", y, shortcut);
  }

  Tensor attend(Tape& tape, const std::string& name, std::vector<Tensor> qkv, double keys, double heads,
                double head_dim) const {
    constexpr double kFewestFlashKeys = 4096;  // As in MaxDiffusion.
    if (!work_.flash_attention() || keys < kFewestFlashKeys) {
      for (Tensor& array : qkv)
        array = autodiff::reshape(tape, array, autodiff::rows_of(tape.count(array) / head_dim, head_dim));
      return autodiff::plain_attention(tape, name, qkv, canvas_.images * heads);
    }
    Op op;
    Attention& kernel = *op.mutable_attention();
    kernel.set_batch(ops::whole(canvas_.images));
    kernel.set_queries(ops::whole(pixels()));
    kernel.set_keys(ops::whole(keys));
    kernel.set_heads(ops::whole(heads));
    kernel.set_head_dim(ops::whole(head_dim));
    kernel.set_dtype(work_.precision());
    return autodiff::kernel(tape, name, qkv, autodiff::rows_of(rows(), heads * head_dim), std::move(op));
  }

  Tensor attention(Tape& tape, const std::string& name, Tensor x, double channels, double head_dim, bool is_cross) {
    const Tensor normed = norm(tape, x);
    const double keys = is_cross ? model_.text_tokens() : std::ceil(pixels() / canvas_.row_share);
    const double key_width = is_cross ? model_.text_width() : channels;
    // The text, and the rows that other devices hold, are read from a buffer of their size.
    const autodiff::Dims all = autodiff::rows_of(canvas_.images * keys, key_width);
    const Tensor source = is_cross || canvas_.row_share < 1
                              ? tape.add(name_ + (is_cross ? "text" : "all rows"),
                                         tape.make(autodiff::Form::kAsGiven, compiler::Kind::kEmpty, {}, all))
                              : normed;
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
  Canvas canvas_;
  autodiff::GraphWriter& writer_;
  std::string name_;  // Of the level.
  double frames_ = 1;
  double height_ = 0;
  double width_ = 0;
  std::optional<compiler::NodeId> stream_;
  double parameters_ = 0;
};

}  // namespace

double write_levels(const DiffusionModel& model, const Levels& levels, const DiffusionWorkload& work,
                    const Canvas& canvas, autodiff::GraphWriter& writer) {
  return PassWriter(model, work, canvas, writer).write(levels);
}

}  // namespace podsim
