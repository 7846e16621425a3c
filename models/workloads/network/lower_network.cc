#include "models/workloads/network/lower_network.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <deque>

#include "models/chips/data_type.h"
#include "models/compiler/compile.h"
#include "models/program/ops.h"
#include "models/workloads/autodiff/manual.h"
#include "models/workloads/autodiff/scan.h"
#include "models/workloads/batch.h"

namespace podsim {
namespace {

using autodiff::rows_of;
using autodiff::Tape;
using autodiff::Tensor;

constexpr double kLstmGates = 4;
constexpr double kLstmGateOps = 30;  // For each hidden value.
constexpr double kUpdateOps = 4;     // For each weight.

// One layer on one device.
struct Recorded {
  autodiff::DeviceTape tape;
  double weights = 0;        // Replicated.
  double table_entries = 0;  // Over all devices.
  double flops = 0;
};

// A network is one manual region: each device runs its own examples.
class LayerRecorder {
 public:
  LayerRecorder(const NetworkWorkload& work, std::string name, double batch, const autodiff::Mesh& mesh)
      : type_(work.precision()),
        trains_(work.phase() == NetworkWorkload::TRAIN),
        name_(std::move(name)),
        batch_(batch),
        mesh_(mesh) {}

  Recorded record(const NetworkLayer& layer) const {
    switch (layer.kind_case()) {
      case NetworkLayer::kDense: return dense(layer.dense());
      case NetworkLayer::kConvolution: return convolution(layer.convolution());
      case NetworkLayer::kLstm: return lstm(layer.lstm());
      case NetworkLayer::kEmbedding: return embedding(layer.embedding());
      case NetworkLayer::kElementwise: return elementwise(static_cast<double>(layer.elementwise()));
      default:
        throw InputError("", "this layer is of no kind",
                         "give one of dense, convolution, lstm, embedding and elementwise");
    }
  }

 private:
  Tape start(double inputs_per_example) const {
    return {name_, mesh_, rows_of(batch_, inputs_per_example), type_, trains_};
  }

  static autodiff::DeviceTape finish(Tape& tape, Tensor output) {
    tape.finish(output);
    return autodiff::partition(tape);
  }

  // Training keeps f32 weights.
  Tensor stored_weights(Tape& tape, double count) const {
    return autodiff::argument(tape, name_ + " weights", {{'p', count}}, trains_ ? F32 : type_, Op::WEIGHTS);
  }

  Tensor weights(Tape& tape, double count) const {
    const Tensor stored = stored_weights(tape, count);
    tape[stored].is_trained = true;
    return autodiff::ManualRegion(tape, mesh_.all()).enter(trains_ ? autodiff::convert(tape, stored, type_) : stored);
  }

  // A matmul or a convolution, with a bias and an activation.
  Recorded product(double inputs, double outputs, double weight_count, const Op& op) const {
    Tape tape = start(inputs);
    const Tensor y = autodiff::multiply(tape, name_, Tape::input(), weights(tape, weight_count),
                                        rows_of(batch_, outputs), autodiff::Products(op));
    return {finish(tape, autodiff::linear_map(tape, name_ + " activation", {y}, {.vector_ops = 1})), weight_count, 0,
            op.matmul().flops() + op.convolution().flops()};
  }

  Recorded dense(const NetworkLayer::Dense& layer) const {
    const double density = layer.has_density() ? layer.density() : 1;
    const double inputs = layer.inputs();
    Op op = ops::matmul("", {batch_ * layer.rows(), inputs, static_cast<double>(layer.outputs())}, type_);
    Matmul& matmul = *op.mutable_matmul();
    if (layer.has_density()) matmul.set_density(density);
    if (layer.has_block()) matmul.set_block(layer.block());
    matmul.set_flops(matmul.flops() * density);
    return product(inputs * layer.rows(), static_cast<double>(layer.outputs()) * layer.rows(),
                   density * inputs * layer.outputs(), op);
  }

  Recorded convolution(const NetworkLayer::Convolution& layer) const {
    if (layer.inputs() % layer.groups() != 0 || layer.outputs() % layer.groups() != 0) {
      throw InputError("convolution.groups",
                       fmt::format("{} groups do not divide {} inputs and {} outputs", layer.groups(), layer.inputs(),
                                   layer.outputs()),
                       "choose a common divisor");
    }
    if (!layer.has_size() && !(layer.has_height() && layer.has_width()))
      throw InputError("convolution", "`size` is missing", "give the input's side, or its `height` and `width`");
    ops::ConvolutionShape shape{batch_,
                                {},
                                {},
                                static_cast<double>(layer.inputs()),
                                static_cast<double>(layer.outputs()),
                                layer.stride(),
                                layer.groups()};
    double values = shape.inputs;
    double results = shape.outputs;
    double weights = shape.inputs / layer.groups() * shape.outputs;
    for (const auto& [given_side, given_window] :
         {std::pair(layer.height(), layer.kernel_height()), {layer.width(), layer.kernel_width()}}) {
      const double side = given_side > 0 ? given_side : layer.size();
      const int window = given_window > 0 ? given_window : layer.kernel();
      const double places = layer.padding() == NetworkLayer::Convolution::VALID ? side - window + 1 : side;
      if (places < 1)
        throw InputError("convolution", "the kernel is larger than its input",
                         "give a smaller one, or `padding: same`");
      shape.sides.push_back(std::ceil(places / layer.stride()));
      shape.window.push_back(window);
      values *= side;
      results *= shape.sides.back();
      weights *= window;
    }
    return product(values, results, weights, ops::convolution(shape, type_));
  }

  // Each step needs the one before, so each is a matmul of its own.
  Recorded lstm(const NetworkLayer::Lstm& layer) const {
    const double steps = layer.steps();
    const double k = static_cast<double>(layer.inputs()) + layer.hidden();
    const double n = kLstmGates * layer.hidden();
    const Op gates = ops::vector(name_ + " gates", 0, kLstmGateOps * batch_ * layer.hidden());
    const Op forward = ops::repeat(layer.steps(), {ops::matmul(name_, {batch_, k, n}, type_), gates});
    const Op backward =
        ops::repeat(layer.steps(), {gates, ops::matmul(name_ + ", input gradient", {batch_, n, k}, type_),
                                    ops::matmul(name_ + ", weight gradient", {k, batch_, n}, type_)});
    Tape tape = start(steps * layer.inputs());
    const Tensor y = autodiff::kernel(tape, name_ + " steps", {Tape::input(), weights(tape, k * n)},
                                      rows_of(batch_, steps * layer.hidden()), forward, backward);
    return {finish(tape, y), k * n, 0, 2 * steps * batch_ * k * n};
  }

  // The tables are split over all devices, and are updated in place while the step goes on.
  Recorded embedding(const NetworkLayer::Embedding& layer) const {
    const double pooled = batch_ * layer.tables();
    const double id_count = pooled * layer.lookups() * bytes_per_element(INT32) / bytes_per_element(type_);
    const autodiff::AxisSet all = mesh_.all();
    Op lookup;
    lookup.mutable_lookup()->set_rows(ops::whole(pooled * layer.lookups()));
    lookup.mutable_lookup()->set_row_size(ops::whole(layer.width() * bytes_per_element(type_)));

    const double entries = static_cast<double>(layer.rows()) * layer.width() * layer.tables();
    Tape tape = start(id_count / batch_);
    const Tensor table = stored_weights(tape, entries / mesh_.ways(all));
    const Tensor ids =
        autodiff::all_to_all(tape, name_ + " ids", Tape::input(), all, id_count, tape.shape(Tape::input()));
    tape[ids].saving = autodiff::Saving::kKeep;
    const Tensor rows =
        autodiff::kernel(tape, name_ + " look-up", {table, ids}, rows_of(pooled, layer.width()), lookup);
    tape[rows].rule = [&](Tape& back, Tensor gradient) {
      Tape::Entry& update = back[autodiff::kernel(back, name_ + " update", {ids, gradient}, rows_of(0, 0), lookup)];
      update.has_effect = update.node.is_async = true;
    };
    return {finish(tape, autodiff::all_to_all(tape, name_ + " rows", rows, all, tape.count(rows), tape.shape(rows))), 0,
            entries};
  }

  Recorded elementwise(double values) const {
    Tape tape = start(values);
    return {finish(tape, autodiff::map(tape, name_, {Tape::input()}, {.vector_ops = 1}))};
  }

  DataType type_;
  bool trains_;
  std::string name_;
  double batch_;
  const autodiff::Mesh& mesh_;
};

// The dense weights have one moment, in f32.
void write_update(std::deque<autodiff::Scan>& scans, double weights, DataType type, autodiff::GraphWriter& writer) {
  const double bytes = weights * bytes_per_element(F32);
  std::vector<compiler::NodeId> inputs = {writer.hold("optimizer state", bytes, Op::OPTIMIZER)};
  for (autodiff::Scan& scan : scans) {
    for (const compiler::NodeId* stack : scan.gradient_stacks()) inputs.push_back(*stack);
  }
  const double of_weights_and_moments = 2 * bytes;  // Each is read and written.
  Op update =
      ops::vector("optimizer", 2 * of_weights_and_moments + weights * bytes_per_element(type), kUpdateOps * weights);
  update.set_fence(true);
  writer.add_op(std::move(update), std::move(inputs));
}

}  // namespace

Program lower_network(const NetworkWorkload& workload, const Pod& pod) {
  const int devices = pod.fabric.devices();
  const bool trains = workload.phase() == NetworkWorkload::TRAIN;
  if (trains) check_can_train(pod.device.chip(), "phase");
  check_one_batch(workload.has_batch(), workload.has_batch_per_device());
  const auto batch =
      static_cast<double>(workload.has_batch() ? split_batch(workload.batch(), devices, "batch", "the devices")
                                               : workload.batch_per_device());
  const autodiff::Mesh mesh({{.size = devices, .crosses_slices = pod.fabric.slices() > 1}}, {});
  autodiff::GraphWriter writer;
  std::deque<Recorded> layers;
  std::deque<autodiff::Scan> scans;
  std::optional<compiler::NodeId> stream;
  double weights = 0;
  Yield yield;
  for (int i = 0; i < workload.layers_size(); ++i) {
    const NetworkLayer& layer = workload.layers(i);
    const LayerRecorder recorder(workload, layer.has_name() ? layer.name() : fmt::format("layer {}", i), batch, mesh);
    const Recorded& one =
        layers.emplace_back(within(fmt::format("layers[{}]", i), [&] { return recorder.record(layer); }));
    stream =
        scans.emplace_back(writer, one.tape, layer.times(), autodiff::Scan::Options{.gradients = workload.precision()})
            .forward(stream);
    weights += layer.times() * one.weights;
    yield.set_parameters(yield.parameters() + layer.times() * (one.weights + one.table_entries));
    yield.set_model_flops(yield.model_flops() + (trains ? 3.0 : 1.0) * layer.times() * one.flops * devices);
  }
  if (trains) {
    std::for_each(scans.rbegin(), scans.rend(),
                  [&](auto& scan) { stream = scan.backward(stream, autodiff::Scan::Sum::kOwn); });
    write_update(scans, weights, workload.precision(), writer);
  }
  yield.set_examples(batch * devices);
  Program program = compiler::compile(writer.take_graph(), pod.device, pod.stack);

  *program.mutable_yield() = yield;
  return program;
}

}  // namespace podsim
