#pragma once

#include <functional>

#include "models/workloads/transformer/layer_builder.h"

// The forward pass of each kind of block, a file each. A block is given all of its device's tokens, normed. Unless it
// says otherwise, it returns this device's term of a sum over `tensor`.
namespace podsim {

using autodiff::Tensor;

// From the projections to the output's. `is_cross` attends to an encoder's output.
Tensor attention_block(LayerBuilder& builder, Tensor x, const AttentionShape& shape, bool is_cross);

// The attention itself, over a sequence that may be split over `context`, with `heads` on this device.
struct AttentionInputs {
  std::string name;
  Tensor queries;
  Tensor keys;
  Tensor values;
  double heads;
  double kv_heads;
};
Tensor attend_to_sequence(LayerBuilder& builder, const AttentionInputs& inputs, const AttentionShape& shape);

Tensor mlp_block(LayerBuilder& builder, const std::string& name, Tensor x, double d_ff);

// The same with another way to multiply by weights [k, n].
using Projection = std::function<Tensor(const std::string& name, Tensor x, double k, double n)>;
Tensor mlp_block(LayerBuilder& builder, const std::string& name, Tensor x, double d_ff, const Projection& project);

// The routed experts. It returns their whole sum, split as activations are between blocks.
Tensor experts_block(LayerBuilder& builder, Tensor x);

}  // namespace podsim
