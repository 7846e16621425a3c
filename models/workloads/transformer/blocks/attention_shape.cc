#include "models/workloads/transformer/blocks/attention_shape.h"

#include <algorithm>

namespace podsim {

AttentionShape attention_of(const TransformerStep& step, Block block, bool in_encoder) {
  const Architecture& model = step.model;
  const bool is_local = block == Architecture::LOCAL_ATTENTION;
  const bool is_sparse = block == Architecture::SPARSE_ATTENTION;
  const int key_dim = !is_local && model.has_global_head_dim() ? model.global_head_dim() : model.head_dim();
  AttentionShape shape{
      .kv_heads = !is_local && model.has_global_kv_heads() ? model.global_kv_heads() : model.kv_heads(),
      .key_dim = key_dim,
      .value_dim = model.has_value_dim() ? model.value_dim() : key_dim,
      .shares_kv = !is_local && model.global_shares_kv(),
      .is_causal = !model.bidirectional() && !in_encoder && block != Architecture::CROSS_ATTENTION,
      .window = is_local ? model.window() : (is_sparse ? model.indexer().top_k() : 0),
      .chunked = is_local && model.chunked(),
      .is_sparse = is_sparse};
  // Packed documents are chunks, unless a window within them is the narrower mask.
  if (const int document = step.has_cache() ? 0 : step.work.document_tokens();
      document > 0 && (shape.window == 0 || document < shape.window)) {
    shape.window = document;
    shape.chunked = true;
  }
  return shape;
}

double AttentionShape::keys_met(double sequence) const {
  const double reach = window > 0 ? std::min<double>(window, sequence) : sequence;
  if (!is_causal) return reach;
  // The first `reach` queries of a causal mask meet half as many keys on average.
  return chunked ? reach / 2 : reach * (1 - reach / (2 * sequence));
}

double AttentionShape::unmasked_share(double sequence) const {
  const double reach = window > 0 && !chunked ? std::min<double>(window, sequence) : sequence;
  return (keys_met(sequence) + (is_causal ? reach / sequence / 2 : 0)) / sequence;
}

}  // namespace podsim
