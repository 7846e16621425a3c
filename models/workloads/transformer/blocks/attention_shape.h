#pragma once

#include "models/workloads/transformer/architecture.h"
#include "models/workloads/transformer/step.h"

namespace podsim {

// One block's attention.
struct AttentionShape {
  int kv_heads;
  int key_dim;
  int value_dim;
  bool shares_kv;
  bool is_causal;
  int window;  // The most keys that a query meets; 0 for all.
  bool chunked;
  bool is_sparse;  // Those keys may be any, so all are cached.

  // The keys that a query meets on average. By the convention of MFU, a causal mask halves them exactly.
  double keys_met(double sequence) const;

  // The share of a sequence's pairs of a query and a key that are not masked, with the diagonal.
  double unmasked_share(double sequence) const;
};

AttentionShape attention_of(const TransformerStep& step, Block block, bool in_encoder = false);

}  // namespace podsim
