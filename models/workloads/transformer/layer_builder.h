#pragma once

#include <string>

#include "models/workloads/autodiff/manual.h"
#include "models/workloads/transformer/layer.h"
#include "models/workloads/transformer/matrices.h"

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

  // The matrices that follow are those of this layer.
  void enter(const LayerKind& kind) { kind_ = kind; }
  void freeze() { is_frozen_ = true; }  // Those that follow are not trained.
  Storage storage_of(Matrix matrix) const;
  Storage exact() const { return {step_.choice().weights(), step_.activations}; }

  // New weights, cast to the type that they travel in. Tied ones share the buffer of the embedding's.
  enum class Owner : std::uint8_t { kLayer, kEmbedding };
  Tensor weights(const std::string& name, const Dims& shape, const Storage& storage, Owner owner = Owner::kLayer);
  Tensor adapter(const std::string& name, const Dims& shape);

  // An einsum of `x` with new weights, over the letters that both have, with LoRA's adapters if the matrix has any.
  Tensor project(const std::string& name, Tensor x, const Dims& weights, Matrix matrix = ModelChoice::OTHER,
                 Owner owner = Owner::kLayer);

  // The same, never quantised or adapted, for small weights such as those of gates.
  Tensor project_exactly(const std::string& name, Tensor x, const Dims& weights, Owner owner = Owner::kLayer);

  // Gives a tensor the names by which remat policies keep or offload it.
  Tensor save(Tensor tensor, std::initializer_list<TransformerWorkload::Tensor> names);

  Tensor norm(const std::string& name, Tensor x) { return autodiff::normalize(tape_, name + " norm", x); }

  // Tells the optimizer of weights that are a matrix, or one for each expert, whose rows are `inputs`.
  void count_matrices(const Dims& weights, const Dims& inputs);

 private:
  Tensor project(const std::string& name, Tensor x, const Dims& shape, const Storage& storage, Owner owner,
                 bool is_adapted);

  const TransformerStep& step_;
  autodiff::Tape tape_;
  Layer layer_;
  LayerKind kind_;
  bool is_frozen_ = false;
};

}  // namespace podsim
