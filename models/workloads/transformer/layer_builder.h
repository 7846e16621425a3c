#pragma once

#include "models/workloads/autodiff/primitives.h"
#include "models/workloads/transformer/layer.h"

namespace podsim {

// What all blocks of a layer share: sharded weights, projections, and the way in and out under tensor parallelism.
class LayerBuilder {
 public:
  using Tensor = autodiff::Tensor;

  LayerBuilder(const TransformerStep& step, const std::string& name, double input_count);

  const TransformerStep& step() const { return step_; }
  Layer& layer() { return layer_; }
  autodiff::Tape& tape() { return layer_.tape; }
  Layer finish(Tensor output);
  Layer finish_layer(Tensor output);  // The same for one that the remat policy applies to.

  // One device's part of a side that is split over `tensor`, padded.
  double split(double side) const;

  // Weights that are stored in shards, then cast and gathered for use.
  struct Weights {
    Tensor stored;
    Tensor whole;
    DataType type;
  };
  Weights weights(const std::string& name, double count, bool of_experts, DataType precision);

  // A matmul of each row of `x` with new weights [k, n], in the workload's precision, and with LoRA's adapters.
  Tensor project(const std::string& name, Tensor x, double k, double n);

  // The same, never quantised, for small weights such as those of gates.
  Tensor project_exactly(const std::string& name, Tensor x, double k, double n);

  // The same with given weights and precision.
  Tensor project(const std::string& name, Tensor x, const Weights& weights, double k, double n, DataType precision);

  // Gives a tensor the name by which remat policies keep or offload it.
  Tensor save(Tensor tensor, TransformerWorkload::Tensor name);

  // Between blocks, activations are split over `tensor` by token: normed and gathered before a block, and scattered
  // after it. In decoding they are whole, and a block ends with an all-reduce.
  Tensor enter_block(const std::string& name, Tensor x);
  Tensor leave_block(const std::string& name, Tensor partial);

 private:
  Tensor adapter(const std::string& name, Tensor x, double k, double n);

  const TransformerStep& step_;
  Layer layer_;
};

}  // namespace podsim
