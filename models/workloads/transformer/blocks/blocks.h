#pragma once

#include <functional>

#include "models/workloads/transformer/blocks/attention_shape.h"
#include "models/workloads/transformer/layer_builder.h"

// The forward pass of each kind of block, a file each. A block is given all of its device's tokens, normed. Unless it
// says otherwise, it returns this device's term of a sum over `tensor`.
namespace podsim {

using autodiff::Tensor;

// Any kind of attention, from the projections to the output's.
Tensor attention_block(LayerBuilder& builder, Tensor x, Block block, const LayerKind& kind);

// The model's norm of each head, and then the rotary embedding.
Tensor rotate_heads(LayerBuilder& builder, const std::string& name, Tensor x, double head_dim);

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

// The same where each device has all of a sequence's `keys` already.
Tensor attend_locally(LayerBuilder& builder, const AttentionInputs& inputs, const AttentionShape& shape, double queries,
                      double keys);

// Scores every earlier token for each of `x`, whose queries are made from `latent`, and picks the best.
void pick_keys(LayerBuilder& builder, Tensor x, Tensor latent);
Op indexer_kernel(const TransformerStep& step, std::span<const Attention::Sequences> sequences);

Tensor delta_net_block(LayerBuilder& builder, Tensor x);
Tensor mamba_block(LayerBuilder& builder, Tensor x);

// What those two share: from the projected `tokens` and their `decay` to the output's projection of the gated result.
Tensor recur(LayerBuilder& builder, const std::string& name, Block block, Tensor tokens, Tensor decay, Tensor gate);
Op recurrence_kernel(const TransformerStep& step, Block block, std::span<const Attention::Sequences> sequences);

Tensor mlp_block(LayerBuilder& builder, const std::string& name, Tensor x, double d_ff);

// The same between `width` and `hidden` numbers of this device, with another way to multiply by weights [k, n].
using Projection = std::function<Tensor(const std::string& name, Tensor x, double k, double n)>;
Tensor mlp_block(LayerBuilder& builder, const std::string& name, Tensor x, double width, double hidden,
                 const Projection& project);

// The routed experts. It returns their whole sum, split as activations are between blocks.
Tensor experts_block(LayerBuilder& builder, Tensor x);

// The rows of a new table of [vocab, width] that `ids` pick.
Tensor look_up(LayerBuilder& builder, const std::string& name, double vocab, double width, Tensor ids);

// Mixes in the layer's own embedding of each token.
Tensor layer_embedding_block(LayerBuilder& builder, Tensor x);

// The start of a module for multi-token prediction. It takes and returns activations as they are between blocks.
Tensor merge_next_token(LayerBuilder& builder, Tensor x);

}  // namespace podsim
