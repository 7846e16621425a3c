#pragma once

#include <string>

#include "models/workloads/autodiff/manual.h"
#include "models/workloads/transformer/layer.h"

namespace podsim {

// What all blocks of a layer share: weights, projections, and the names that remat policies go by.
class LayerBuilder {
 public:
  using Tensor = autodiff::Tensor;
  using Dims = autodiff::Dims;

  LayerBuilder(const TransformerStep& step, const std::string& name, const Dims& input);

  const TransformerStep& step() const { return step_; }
  Layer& layer() { return layer_; }
  autodiff::Tape& tape() { return tape_; }

  Layer finish(Tensor output);
  Layer finish_layer(Tensor output);  // The same for one that the remat policy applies to.

  // New weights, cast to the type that they travel in.
  enum class Owner : std::uint8_t { kLayer, kExperts, kTiedLayer };
  Tensor weights(const std::string& name, const Dims& shape, DataType precision, Owner owner = Owner::kLayer);

  // An einsum of `x` with new weights, over the letters that both have. It is in the workload's precision, and has
  // LoRA's adapters.
  Tensor project(const std::string& name, Tensor x, const Dims& weights);

  // The same, never quantised, for small weights such as those of gates.
  Tensor project_exactly(const std::string& name, Tensor x, const Dims& weights, Owner owner = Owner::kLayer);

  // Gives a tensor the names by which remat policies keep or offload it.
  Tensor save(Tensor tensor, std::initializer_list<TransformerWorkload::Tensor> names);

  Tensor norm(const std::string& name, Tensor x) { return autodiff::normalize(tape_, name + " norm", x); }

  // Tells the optimizer of weights that are a matrix, or one for each expert, whose rows are `inputs`.
  void count_matrices(const Dims& weights, const Dims& inputs);

 private:
  Tensor project(const std::string& name, Tensor x, const Dims& shape, DataType precision, Owner owner);
  Tensor adapter(const std::string& name, Tensor x, const Dims& weights, const Dims& result);

  const TransformerStep& step_;
  autodiff::Tape tape_;
  Layer layer_;
};

}  // namespace podsim
