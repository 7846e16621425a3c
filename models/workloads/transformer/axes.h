#pragma once

#include "models/workloads/autodiff/dims.h"

// The logical axes of a transformer's arrays, by MaxText's names.
namespace podsim::axes {

using autodiff::LogicalAxis;

// Of activations.
constexpr LogicalAxis kBatch{'b', "activation_batch"};
constexpr LogicalAxis kSlotBatch{'b', "activation_batch_moe"};
constexpr LogicalAxis kLength{'s', "activation_length"};
constexpr LogicalAxis kStreamLength{'s', "activation_norm_length"};
constexpr LogicalAxis kRoutedLength{'s', "activation_norm_length_routed"};
constexpr LogicalAxis kStream{'d', "activation_embed"};
constexpr LogicalAxis kLatent{'r', "activation_embed"};
constexpr LogicalAxis kHeads{'h', "activation_heads"};
constexpr LogicalAxis kKvHeads{'g', "activation_kv_heads"};
constexpr LogicalAxis kHidden{'f', "activation_mlp"};
constexpr LogicalAxis kLogits{'v', "activation_vocab"};
constexpr LogicalAxis kRunningExperts{'e', "activation_exp"};
constexpr LogicalAxis kHeadDim{'k'};

// Of weights.
constexpr LogicalAxis kEmbed{'d', "embed"};
constexpr LogicalAxis kEmbedAttention{'d', "embed_attn"};
constexpr LogicalAxis kEmbedVocab{'d', "embed_vocab"};
constexpr LogicalAxis kEmbedExperts{'d', "embed_moe"};
constexpr LogicalAxis kEmbedRouter{'d', "embed_router"};
constexpr LogicalAxis kQRank{'r', "q_lora"};
constexpr LogicalAxis kKvRank{'r', "kv_lora"};
constexpr LogicalAxis kQWeightHeads{'h', "q_heads"};
constexpr LogicalAxis kKvWeightHeads{'g', "kv_heads"};
constexpr LogicalAxis kMlp{'f', "mlp"};
constexpr LogicalAxis kExpertMlp{'f', "mlp_moe"};
constexpr LogicalAxis kGatheredMlp{'f', "mlp_no_fsdp"};
constexpr LogicalAxis kStateHeads{'f', "gdn_head"};
constexpr LogicalAxis kVocab{'v', "vocab"};
constexpr LogicalAxis kExperts{'e', "exp"};

}  // namespace podsim::axes
