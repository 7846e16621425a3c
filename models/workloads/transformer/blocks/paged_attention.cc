#include "models/workloads/transformer/blocks/paged_attention.h"

#include <algorithm>
#include <numeric>

#include "models/kernels/kernels.h"

namespace podsim {
namespace {

constexpr double kBytesInWord = 4;

// Up to this many new tokens of a sequence, as in speculation, go through the kernel for decoding.
constexpr int kMostDecodedTokens = 16;

// KV heads are replicated where `tensor` exceeds them.
int kv_heads_on_device(const TransformerStep& step, const AttentionShape& shape) {
  return static_cast<int>(step.mesh.local(axes::kKvHeads(shape.kv_heads)));
}

}  // namespace

double cache_bytes_per_token(const TransformerStep& step, const AttentionShape& shape) {
  const double width = bytes_per_element(step.choice().kv_cache());
  const bool is_packed = step.server.packed_cache();
  if (const double latent = step.model.kv_rank() + step.model.rotary_dim(); step.model.kv_rank() > 0)
    return (is_packed ? round_up(latent, kLanes) : latent) * width;
  const double heads = kv_heads_on_device(step, shape);
  if (!is_packed) return heads * (shape.key_dim + shape.value_dim) * width;
  // A key and a value of half a register each share one.
  const double size = std::max(shape.key_dim, shape.value_dim);
  if (2 * size == kLanes) return round_up(heads * width, kBytesInWord) * kLanes;
  return round_up(2 * heads * width, kBytesInWord) * round_up(size, kLanes);
}

// Latent attention works on the latent itself, which all heads share.
Op paged_attention(const TransformerStep& step, const AttentionShape& shape, bool decodes) {
  const Architecture& model = step.model;
  const bool is_latent = model.kv_rank() > 0;
  const auto heads = static_cast<int>(step.mesh.local(axes::kHeads(model.heads())));
  const int kv_heads = kv_heads_on_device(step, shape);
  Op op;
  Attention& attention = *op.mutable_attention();
  attention.set_heads(heads);
  attention.set_kv_heads(is_latent ? 1 : std::gcd(heads, kv_heads));
  attention.set_head_dim(is_latent ? model.kv_rank() + model.rotary_dim() : shape.key_dim);
  attention.set_value_dim(is_latent ? model.kv_rank() : shape.value_dim);
  attention.set_shared_kv(is_latent);
  attention.set_dtype(step.activations);
  attention.set_paged(true);

  // The padding of a narrow type is read too.
  const double wide_bytes = step.width() * kv_heads * (shape.key_dim + shape.value_dim);
  const bool is_as_wide = !is_latent && bytes_per_element(step.choice().kv_cache()) < step.width() &&
                          cache_bytes_per_token(step, shape) >= wide_bytes;
  attention.set_kv_dtype(is_as_wide ? step.activations : step.choice().kv_cache());

  const Server& server = step.server;
  if (server.has_block_queries()) attention.set_block_queries(server.block_queries());
  if (server.has_block_keys()) attention.set_block_keys(server.block_keys());
  if (decodes && server.has_decode_block_keys()) attention.set_block_keys(server.decode_block_keys());
  if (decodes && server.has_decode_block_bytes() && !is_latent) {
    const double keys = std::min<double>(real(server.decode_block_bytes()) / cache_bytes_per_token(step, shape),
                                         std::max(server.model_len(), step.work.sequence()));
    attention.set_block_keys(std::llround(round_up(keys, server.page_tokens())));
  }
  if (server.has_page_cycles())
    attention.set_step_cycles(server.page_cycles() * std::ceil(real(attention.block_keys()) / server.page_tokens()));
  if (server.has_unpack_cycles()) attention.set_unpack_cycles(server.unpack_cycles());
  return op;
}

Op ragged_attention(const TransformerStep& step, const AttentionShape& shape,
                    std::span<const Attention::Sequences> sequences) {
  const auto is_decoding = [](const Attention::Sequences& same) { return same.queries() <= kMostDecodedTokens; };
  Op op = paged_attention(step, shape, std::ranges::all_of(sequences, is_decoding));
  Attention& attention = *op.mutable_attention();
  attention.mutable_sequences()->Add(sequences.begin(), sequences.end());
  attention.set_causal(shape.is_causal);
  if (shape.window > 0) attention.set_window(shape.window);
  attention.set_density(1.0 / step.mesh.ways(step.context()));
  return op;
}

}  // namespace podsim
