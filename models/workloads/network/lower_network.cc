#include "models/workloads/network/lower_network.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "models/chips/data_type.h"
#include "models/program/ops.h"
#include "models/workloads/batch.h"

namespace podsim {
namespace {

constexpr double kLstmGateOps = 30;  // For each hidden value.

// One layer on one device.
struct Lowered {
  ops::List forward;
  ops::List backward;
  double weights = 0;        // Replicated.
  double table_entries = 0;  // Over all devices.
  double output_bytes = 0;
  double flops = 0;
};

class LayerWriter {
 public:
  LayerWriter(const NetworkWorkload& work, double batch, int devices)
      : type_(work.precision()), width_(bytes_per_element(type_)), batch_(batch), devices_(devices) {}

  Lowered lower(const NetworkLayer& layer, const std::string& name) const {
    switch (layer.kind_case()) {
      case NetworkLayer::kDense: return dense(layer.dense(), name);
      case NetworkLayer::kConvolution: return convolution(layer.convolution(), name);
      case NetworkLayer::kLstm: return lstm(layer.lstm(), name);
      case NetworkLayer::kEmbedding: return embedding(layer.embedding(), name);
      case NetworkLayer::kElementwise: return elementwise(batch_ * static_cast<double>(layer.elementwise()), name);
      default:
        throw InputError("", "this layer is of no kind",
                         "give one of dense, convolution, lstm, embedding and elementwise");
    }
  }

 private:
  // Its bias and activation are fused to it.
  Lowered product(Op op, double outputs, double weights) const {
    op.mutable_matmul()->set_vector_ops(outputs);
    return {{op}, {ops::lhs_gradient(op), ops::rhs_gradient(op)}, weights, 0, outputs * width_, op.matmul().flops()};
  }

  Lowered dense(const NetworkLayer::Dense& layer, const std::string& name) const {
    const double density = layer.has_density() ? layer.density() : 1;
    Op op =
        ops::matmul(name, {batch_, static_cast<double>(layer.inputs()), static_cast<double>(layer.outputs())}, type_);
    Matmul& matmul = *op.mutable_matmul();
    if (layer.has_density()) matmul.set_density(density);
    if (layer.has_block()) matmul.set_block(layer.block());
    matmul.set_flops(matmul.flops() * density);
    return product(op, batch_ * layer.outputs(), density * layer.inputs() * layer.outputs());
  }

  Lowered convolution(const NetworkLayer::Convolution& layer, const std::string& name) const {
    if (layer.inputs() % layer.groups() != 0 || layer.outputs() % layer.groups() != 0) {
      throw InputError("convolution.groups",
                       fmt::format("{} groups do not divide {} inputs and {} outputs", layer.groups(), layer.inputs(),
                                   layer.outputs()),
                       "choose a common divisor");
    }
    const double side = std::ceil(static_cast<double>(layer.size()) / layer.stride());
    const double groups = layer.groups();
    const ops::Sides sides{batch_ * side * side, layer.inputs() / groups * layer.kernel() * layer.kernel(),
                           layer.outputs() / groups, groups};
    const double weights = sides.k * layer.outputs();
    const double outputs = sides.m * layer.outputs();
    return product(ops::matmul(name, sides, type_, batch_ * layer.size() * layer.size() * layer.inputs() * width_,
                               weights * width_, outputs * width_),
                   outputs, weights);
  }

  // Each step needs the one before, so each is a matmul of its own.
  Lowered lstm(const NetworkLayer::Lstm& layer, const std::string& name) const {
    const ops::Sides sides{batch_, static_cast<double>(layer.inputs()) + layer.hidden(), 4.0 * layer.hidden()};
    Lowered step = product(ops::matmul(name, sides, type_), batch_ * sides.n, sides.k * sides.n);
    const Op gates = ops::vector(name + " gates", 0, kLstmGateOps * batch_ * layer.hidden());
    for (ops::List* list : {&step.forward, &step.backward}) {
      list->push_back(gates);
      *list = {ops::repeat(layer.steps(), *list)};
    }
    step.output_bytes *= layer.steps();
    step.flops *= layer.steps();
    return step;
  }

  Lowered embedding(const NetworkLayer::Embedding& layer, const std::string& name) const {
    const double pooled = batch_ * layer.tables();
    Op lookup;
    lookup.set_name(name + " look-up");
    lookup.mutable_lookup()->set_rows(ops::whole(pooled * layer.lookups()));
    lookup.mutable_lookup()->set_row_size(ops::whole(layer.width() * width_));
    Lowered lowered{.forward = {lookup}, .backward = {lookup}};
    lowered.backward.front().set_name(name + " update");
    lowered.backward.front().set_async(true);
    lowered.table_entries = static_cast<double>(layer.rows()) * layer.width() * layer.tables();
    lowered.output_bytes = pooled * layer.width() * width_;
    if (devices_ == 1) return lowered;
    const auto exchange = [&](const char* what, double size) {
      return ops::collective(name + what, Collective::ALL_TO_ALL, size, {});
    };
    lowered.forward = {exchange(" ids", 4 * pooled * layer.lookups()), lookup, exchange(" rows", lowered.output_bytes)};
    lowered.backward.insert(lowered.backward.begin(), exchange(" gradients", lowered.output_bytes));
    return lowered;
  }

  Lowered elementwise(double values, const std::string& name) const {
    return {.forward = {ops::vector(name, 2 * values * width_, values)},
            .backward = {ops::vector(name + ", gradient", 3 * values * width_, 2 * values)},
            .output_bytes = values * width_};
  }

  DataType type_;
  double width_;
  double batch_;
  int devices_;
};

}  // namespace

Program lower_network(const NetworkWorkload& workload, const Chip& chip, int devices) {
  const bool trains = workload.phase() == NetworkWorkload::TRAIN;
  if (trains) check_can_train(chip, "phase");
  if (workload.has_batch() == workload.has_batch_per_device())
    throw InputError("batch", "the batch must be given once", "give `batch` or `batch_per_device`");
  const auto batch =
      static_cast<double>(workload.has_batch() ? split_batch(workload.batch(), devices, "batch", "the devices")
                                               : workload.batch_per_device());
  const double width = bytes_per_element(workload.precision());
  const LayerWriter writer(workload, batch, devices);

  Lowered all;
  for (int i = 0; i < workload.layers_size(); ++i) {
    const NetworkLayer& layer = workload.layers(i);
    Lowered one = within(fmt::format("layers[{}]", i), [&] {
      return writer.lower(layer, layer.has_name() ? layer.name() : fmt::format("layer {}", i));
    });
    if (devices > 1 && one.weights > 0)
      one.backward.push_back(
          ops::async(ops::collective("gradient sum", Collective::ALL_REDUCE, one.weights * width, {})));
    all.forward.push_back(ops::repeat(layer.times(), std::move(one.forward)));
    all.backward.push_back(ops::repeat(layer.times(), std::move(one.backward)));
    all.weights += layer.times() * one.weights;
    all.table_entries += layer.times() * one.table_entries;
    all.flops += layer.times() * one.flops;
    all.output_bytes =
        trains ? all.output_bytes + layer.times() * one.output_bytes : std::max(all.output_bytes, 2 * one.output_bytes);
  }

  // Training keeps f32 weights, and one moment for the dense ones.
  Program program;
  ops::append(program, {ops::allocate("weights", (all.weights + all.table_entries / devices) * (trains ? 4 : width),
                                      Op::WEIGHTS),
                        ops::allocate("activations", all.output_bytes, Op::ACTIVATIONS)});
  ops::append(program, std::move(all.forward));
  if (trains) {
    ops::append(program, {ops::allocate("gradients", all.weights * width, Op::GRADIENTS),
                          ops::allocate("optimizer state", 4 * all.weights, Op::OPTIMIZER)});
    ops::append(program, {all.backward.rbegin(), all.backward.rend()});
    Op update = ops::vector("optimizer", all.weights * (16 + width), 4 * all.weights);
    update.set_fence(true);
    ops::append(program, {update});
  }
  program.mutable_yield()->set_parameters(all.weights + all.table_entries);
  program.mutable_yield()->set_examples(batch * devices);
  program.mutable_yield()->set_model_flops((trains ? 3 : 1) * all.flops * devices);
  return program;
}

}  // namespace podsim
