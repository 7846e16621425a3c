#include "models/workloads/transformer/layer_builder.h"

namespace podsim {
namespace {

using autodiff::Dim;
using autodiff::Dims;
using autodiff::Tensor;
using Workload = TransformerWorkload;

// The dimension that weights give their product.
Dim as_activation(const Dim& of_weights) {
  for (const auto& axis : {axes::kStream, axes::kLatent, axes::kHeads, axes::kKvHeads, axes::kHidden, axes::kLogits}) {
    if (axis.letter == of_weights.letter) return axis(of_weights.size);
  }
  return {of_weights.letter, of_weights.size};
}

Dims joined(Dims first, const Dims& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

autodiff::Saving saving_of(const Workload& work, Workload::Tensor name) {
  constexpr std::array kOfMinimal = {Workload::Q,        Workload::K,      Workload::V,      Workload::OUT_PROJ,
                                     Workload::MLP_GATE, Workload::MLP_UP, Workload::MLP_OUT};
  if (std::ranges::count(work.offload(), name) > 0) return autodiff::Saving::kOffload;
  const bool keeps = work.remat() == Workload::MINIMAL ? std::ranges::count(kOfMinimal, name) > 0
                                                       : std::ranges::count(work.keep(), name) > 0;
  return keeps ? autodiff::Saving::kKeep : autodiff::Saving::kRecompute;
}

}  // namespace

LayerBuilder::LayerBuilder(const TransformerStep& step, const std::string& name, const Dims& input)
    : step_(step), tape_(name, step.mesh, input, step.activations, step.trains()) {}

Layer LayerBuilder::finish(Tensor output) {
  tape_.finish(output);
  layer_.tape = autodiff::partition(tape_);
  return std::move(layer_);
}

Layer LayerBuilder::finish_layer(Tensor output) {
  Layer layer = finish(output);
  if (step_.trains() && step_.work.remat() == Workload::NONE) layer.tape.save_all();
  return layer;
}

Storage LayerBuilder::storage_of(Matrix matrix) const {
  const bool is_tied = matrix == ModelChoice::HEAD && step_.model.tied_embedding();
  return podsim::storage_of(step_.choice(), is_tied ? ModelChoice::EMBEDDING : matrix, kind_, step_.activations);
}

Tensor LayerBuilder::weights(const std::string& name, const Dims& shape, const Storage& storage, Owner owner) {
  layer_.parameters += count_of(shape);
  const DataType type = storage.weights;
  const Tensor stored = autodiff::argument(tape_, name + " weights", shape, type, Op::WEIGHTS);
  tape_[stored].scale_bytes = storage.scale_bytes;
  tape_[stored].is_trained = step_.trains() && !step_.work.has_lora_rank() && !is_frozen_;
  if (owner == Owner::kEmbedding) tape_[stored].node.footprint = 0;

  // Weights that are not quantised are not gathered in a narrow type either.
  const bool is_chosen = step_.work.has_weight_gather() && storage.precision == step_.choice().precision() &&
                         step_.mesh.axes_of(axes::kEmbed) != 0;
  const DataType wanted = is_chosen ? step_.work.weight_gather() : step_.activations;
  const bool is_cast = is_chosen ? wanted != type : bytes_per_element(wanted) < bytes_per_element(type);
  return is_cast ? autodiff::convert(tape_, stored, wanted) : stored;
}

// Muon redistributes a matrix only over the axes that its matmul gathers it over. It stays split over the others.
void LayerBuilder::count_matrices(const Dims& weights, const Dims& inputs) {
  if (step_.work.has_lora_rank() || is_frozen_) return;
  const autodiff::Mesh& mesh = step_.mesh;
  const autodiff::Sharding sharding = mesh.sharding_of(weights);
  const autodiff::AxisSet shards =
      sharding.all() & mesh.sharding_of(step_.tokens_by({})).all() & ~sharding[axes::kExperts.letter];
  Layer::Matrices matrices{1, 1, 1, mesh.group(shards)};
  for (const Dim& dim : mesh.local(weights, sharding.only(~shards))) {
    const bool is_of_experts = dim.letter == axes::kExperts.letter && weights.size() > 2;
    (is_of_experts ? matrices.count : has(inputs, dim.letter) ? matrices.k : matrices.n) *= dim.size;
  }
  layer_.matrices.push_back(matrices);
}

Tensor LayerBuilder::project(const std::string& name, Tensor x, const Dims& weights, Matrix matrix, Owner owner) {
  return project(name, x, weights, storage_of(matrix), owner, has_adapters(step_.work, matrix));
}

Tensor LayerBuilder::project_exactly(const std::string& name, Tensor x, const Dims& weights, Owner owner) {
  return project(name, x, weights, exact(), owner, false);
}

Tensor LayerBuilder::project(const std::string& name, Tensor x, const Dims& shape, const Storage& storage, Owner owner,
                             bool is_adapted) {
  Dims rows;
  Dims inputs;
  Dims outputs;
  for (const Dim& dim : tape_.shape(x)) (has(shape, dim.letter) ? inputs : rows).push_back(dim);
  for (const Dim& dim : shape) {
    if (!has(inputs, dim.letter)) outputs.push_back(as_activation(dim));
  }
  // Between blocks, tokens may be split further than within one.
  for (Dim& dim : rows) {
    if (dim.letter == axes::kLength.letter && !dim.axis.empty())
      dim.axis = has(outputs, axes::kStream.letter) ? axes::kStreamLength.name : axes::kLength.name;
  }
  layer_.active_weights += count_of(shape);
  count_matrices(shape, inputs);
  const Dims result = joined(rows, outputs);
  const Tensor y = autodiff::einsum(tape_, name, x, weights(name, shape, storage, owner), result, storage.precision);
  if (!is_adapted) return y;
  // Adapters are split only as the activations' features are.
  const auto adapt = [&](const char* part, Tensor input, const Dims& own, const Dims& product) {
    return autodiff::einsum(tape_, name + part, input, adapter(name + part, own), product, step_.activations);
  };
  const Dims rank = {{'a', static_cast<double>(step_.work.lora_rank())}};
  const Tensor narrow = adapt(" adapter in", x, joined(inputs, rank), joined(rows, rank));
  return autodiff::sum(tape_, name + " adapter sum", y, adapt(" adapter out", narrow, joined(rank, outputs), result));
}

Tensor LayerBuilder::adapter(const std::string& name, const Dims& shape) {
  const Tensor stored = autodiff::argument(tape_, name + " weights", shape, F32, Op::WEIGHTS);
  tape_[stored].is_trained = true;
  return autodiff::convert(tape_, stored, step_.activations);
}

Tensor LayerBuilder::save(Tensor tensor, std::initializer_list<Workload::Tensor> names) {
  for (const Workload::Tensor name : names)
    tape_[tensor].saving = std::max(tape_[tensor].saving, saving_of(step_.work, name));
  return tensor;
}

}  // namespace podsim
