#include "models/workloads/transformer/layer_builder.h"

#include <cmath>

#include "models/program/ops.h"

namespace podsim {

using autodiff::Tensor;

LayerBuilder::LayerBuilder(const TransformerStep& step, const std::string& name, double input_count)
    : step_(step), layer_{autodiff::Tape(name, input_count, step.activations, step.trains())} {}

Layer LayerBuilder::finish(Tensor output) {
  tape().finish(output);
  return std::move(layer_);
}

Layer LayerBuilder::finish_layer(Tensor output) {
  if (step_.trains() && step_.work.remat() == TransformerWorkload::NONE) tape().save_all();
  return finish(output);
}

double LayerBuilder::split(double side) const { return std::ceil(side / step_.tensor); }

LayerBuilder::Weights LayerBuilder::weights(const std::string& name, double count, bool of_experts,
                                            DataType precision) {
  layer_.parameters += count;
  const autodiff::Group shards = step_.shards(of_experts);
  const ModelChoice& choice = step_.choice();
  const DataType stored_type = of_experts && choice.has_expert_weights() ? choice.expert_weights() : choice.weights();
  const Tensor stored =
      autodiff::argument(tape(), name + " weights", std::ceil(count / shards.size), stored_type, Op::WEIGHTS);
  tape()[stored].is_trained = !step_.work.has_lora_rank();

  // Weights that are not quantised are not gathered in a narrow type either.
  const bool is_chosen = step_.work.has_weight_gather() && shards.size > 1 && precision == choice.precision();
  const DataType wanted = is_chosen ? step_.work.weight_gather() : step_.activations;
  const bool is_cast = is_chosen ? wanted != stored_type : bytes_per_element(wanted) < bytes_per_element(stored_type);
  Tensor whole = autodiff::all_gather(tape(), name + " weight",
                                      is_cast ? autodiff::convert(tape(), stored, wanted) : stored, shards);
  const DataType type = is_cast ? wanted : stored_type;
  if (bytes_per_element(type) <= step_.width()) return {stored, whole, type};
  return {stored, autodiff::convert(tape(), whole, step_.activations), step_.activations};
}

Tensor LayerBuilder::project(const std::string& name, Tensor x, double k, double n) {
  const DataType precision = step_.choice().precision();
  return project(name, x, weights(name, k * n, false, precision), k, n, precision);
}

Tensor LayerBuilder::project_exactly(const std::string& name, Tensor x, double k, double n) {
  return project(name, x, weights(name, k * n, false, step_.activations), k, n, step_.activations);
}

Tensor LayerBuilder::project(const std::string& name, Tensor x, const Weights& weights, double k, double n,
                             DataType precision) {
  layer_.active_weights += k * n;
  if (!step_.work.has_lora_rank()) layer_.matrices.push_back({k, n, 1, false});
  Op op = ops::matmul("", {std::round(tape().count(x) / k), k, n}, precision);
  if (precision != step_.activations) op.mutable_matmul()->set_out_dtype(step_.activations);
  if (bytes_per_element(weights.type) < bytes_per_element(precision)) op.mutable_matmul()->set_rhs_dtype(weights.type);
  const Tensor y = autodiff::multiply(tape(), name, x, weights.whole, std::move(op));
  if (!step_.trains() || !step_.work.has_lora_rank()) return y;
  const double rank = step_.work.lora_rank();
  return autodiff::sum(tape(), name + " adapter sum", y,
                       adapter(name + " adapter out", adapter(name + " adapter in", x, k, rank), rank, n));
}

// Adapters are stored in f32, and are not sharded.
Tensor LayerBuilder::adapter(const std::string& name, Tensor x, double k, double n) {
  const Tensor stored = autodiff::argument(tape(), name + " weights", k * n, F32, Op::WEIGHTS);
  tape()[stored].is_trained = true;
  return autodiff::multiply(tape(), name, x, autodiff::convert(tape(), stored, step_.activations),
                            ops::matmul("", {std::round(tape().count(x) / k), k, n}, step_.activations));
}

Tensor LayerBuilder::save(Tensor tensor, TransformerWorkload::Tensor name) {
  if (step_.keeps(name)) tape()[tensor].saving = autodiff::Saving::kKeep;
  if (step_.offloads(name)) tape()[tensor].saving = autodiff::Saving::kOffload;
  return tensor;
}

Tensor LayerBuilder::enter_block(const std::string& name, Tensor x) {
  const Tensor normed = autodiff::normalize(tape(), name + " norm", x, tape().count(x) / step_.model.d_model());
  return step_.decodes() ? normed : autodiff::all_gather(tape(), name + " input", normed, step_.tensor_group());
}

Tensor LayerBuilder::leave_block(const std::string& name, Tensor partial) {
  const auto combine = step_.decodes() ? autodiff::all_reduce : autodiff::reduce_scatter;
  return combine(tape(), name + " output", partial, step_.tensor_group());
}

}  // namespace podsim
