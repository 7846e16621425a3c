#pragma once

#include "models/workloads/autodiff/primitives.h"

// Manual regions, as in JAX's shard_map: each device works on its own part of the arrays, with kernels and collectives
// that the block names itself. The ops of primitives.h work there too.
namespace podsim::autodiff {

class ManualRegion {
 public:
  // The devices along `axes` do different work, so the gradient of what they share is summed over them.
  ManualRegion(Tape& tape, AxisSet axes) : tape_(tape), axes_(axes) {}

  // This device's part of `x` under the sharding.
  Tensor enter(Tensor x, const Sharding& sharding) const;
  Tensor enter(Tensor x) const { return enter(x, tape_.mesh().sharding_of(tape_.shape(x))); }

  // The array of this shape whose parts the devices hold. Along `unreduced`, they hold the terms of a sum.
  Tensor leave(Tensor part, const Dims& shape, const Sharding& sharding, AxisSet unreduced = 0) const;
  Tensor leave(Tensor part, const Dims& shape) const { return leave(part, shape, tape_.mesh().sharding_of(shape)); }

 private:
  Tape& tape_;
  AxisSet axes_;
};

// The same numbers in another shape.
Tensor reshape(Tape& tape, Tensor x, const Dims& shape);

// A grouped matmul, a convolution or a matmul that einsum cannot express, and the products that make its gradients.
struct Products {
  explicit Products(const Op& product);

  Op forward;
  Op input_gradient;
  Op weight_gradient;
};
Tensor multiply(Tape& tape, const std::string& name, Tensor lhs, Tensor rhs, const Dims& result, Products products);

// Attention as two matmuls, with all scores stored between them. The inputs are the queries, keys and values of
// `batch` heads of all sequences, and the result is as long as the queries.
Tensor plain_attention(Tape& tape, const std::string& name, const std::vector<Tensor>& inputs, double batch);

// A kernel that is costed as `action` says. The gradients of all inputs come from one more, which reads the inputs and
// the result.
Tensor kernel(Tape& tape, const std::string& name, const std::vector<Tensor>& inputs, const Dims& result, Op action,
              std::optional<Op> backward = std::nullopt);

// Along no axes, a collective is its input.
Tensor all_gather(Tape& tape, const std::string& name, Tensor x, char letter, AxisSet axes);
Tensor reduce_scatter(Tape& tape, const std::string& name, Tensor x, char letter, AxisSet axes);

// Sends `sent` numbers, and receives into a buffer of this shape.
Tensor all_to_all(Tape& tape, const std::string& name, Tensor x, AxisSet axes, double sent, const Dims& buffer);

}  // namespace podsim::autodiff
