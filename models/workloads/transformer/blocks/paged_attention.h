#pragma once

#include <span>

#include "models/workloads/transformer/blocks/attention_shape.h"

// The KV cache as a stack lays it out, and the kernel that reads it.
namespace podsim {

// Of one layer, on a device that holds the token.
double cache_bytes_per_token(const TransformerStep& step, const AttentionShape& shape);

// One device's kernel, without its lengths.
Op paged_attention(const TransformerStep& step, const AttentionShape& shape, bool decodes);

// The same for sequences that each have their own new and cached tokens.
Op ragged_attention(const TransformerStep& step, const AttentionShape& shape,
                    std::span<const Attention::Sequences> sequences);

}  // namespace podsim
