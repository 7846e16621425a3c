#pragma once

#include <functional>

#include "models/workloads/transformer/blocks/attention_shape.h"
#include "models/workloads/transformer/layer_builder.h"

// The forward pass of each kind of block, a file each. A block is given the normed stream of a whole microbatch, and
// returns what is added to the stream.
namespace podsim {

using autodiff::AxisSet;
using autodiff::Dim;
using autodiff::Tensor;

// Any kind of attention, from the projections to the output's.
Tensor attention_block(LayerBuilder& builder, Tensor x, Block block, const LayerKind& kind);

// The model's norm of each head, and then the rotary embedding.
Tensor rotate_heads(LayerBuilder& builder, const std::string& name, Tensor x);

// The attention itself, on arrays of [batch, length, heads, size]. The lengths may be split over the context's axes.
struct AttentionInputs {
  std::string name;
  Tensor queries;
  Tensor keys;
  Tensor values;
};
Tensor attend_to_sequence(LayerBuilder& builder, const AttentionInputs& inputs, const AttentionShape& shape);

// Scores every earlier token for each of `x`, whose queries are made from `latent`, and picks the best.
void pick_keys(LayerBuilder& builder, Tensor x, Tensor latent, const Dim& of_weights);
Op indexer_kernel(const TransformerStep& step, std::span<const Attention::Sequences> sequences);

Tensor delta_net_block(LayerBuilder& builder, Tensor x);
Tensor mamba_block(LayerBuilder& builder, Tensor x);

// The part that both share: the convolution, the recurrence, the gate and the output projection.
Tensor recur(LayerBuilder& builder, const std::string& name, Block block, Tensor tokens, Tensor decay, Tensor gate);
Op recurrence_kernel(const TransformerStep& step, Block block, std::span<const Attention::Sequences> sequences);

// DeltaNet's recurrence without a kernel, on one device's queries, keys and values.
Tensor delta_rule_in_chunks(autodiff::Tape& tape, const Recurrence& sizes, Tensor tokens, Tensor rates);

Tensor mlp_block(LayerBuilder& builder, const std::string& name, Tensor x, double d_ff,
                 Matrix group = ModelChoice::MLP);

// The same with any way to multiply by the gate's, the up projection's or the down projection's weights.
enum class MlpPart : std::uint8_t { kGate, kUp, kDown };
Matrix matrix_of(Matrix group, MlpPart part);
using Projection = std::function<Tensor(const std::string& name, Tensor x, MlpPart part)>;
Tensor mlp_block(LayerBuilder& builder, const std::string& name, Tensor x, const Projection& project);

// The routed experts and the shared one.
Tensor experts_block(LayerBuilder& builder, Tensor x);

// The most tokens that one device's experts can get, over the mean.
double most_skew(const TransformerStep& step);

// The share of a layer's experts that any of so many tokens picks.
double share_of_experts_met(const TransformerStep& step, double tokens);

// The embedding of the step's tokens, as the stack makes it.
Tensor embed_tokens(LayerBuilder& builder, const std::string& name, Tensor ids, LayerBuilder::Owner owner);

// Mixes in the layer's own embedding of each token.
Tensor layer_embedding_block(LayerBuilder& builder, Tensor x);

// The start of a module for multi-token prediction. It takes and returns the stream.
Tensor merge_next_token(LayerBuilder& builder, Tensor x);

}  // namespace podsim
