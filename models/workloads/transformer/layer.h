#pragma once

#include <vector>

#include "models/workloads/autodiff/tape.h"
#include "models/workloads/transformer/architecture.h"
#include "models/workloads/transformer/step.h"

namespace podsim {

// A kernel whose cost depends on each sequence's own lengths: that of a block, or of the indexer before it.
struct SequenceKernel {
  Block block;
  bool is_indexer = false;

  bool operator==(const SequenceKernel&) const = default;
};

// A layer, the embedding or the output head, for one microbatch on one device. Counts are after the split over `tensor`
// and `expert`.
struct Layer {
  // Equal weights of [k, n], before they are cut into shards.
  struct Matrices {
    double k;
    double n;
    double count;
    bool of_experts;
  };

  autodiff::Tape tape;
  double parameters = 0;
  double active_weights = 0;   // That one token meets.
  double attention_flops = 0;  // Forward, for one token, with nothing masked counted.
  double untrained_flops = 0;  // The same, of work that has no backward pass.
  double cache_bytes = 0;      // For each sequence.
  bool is_vocabulary = false;
  std::vector<Matrices> matrices;
  std::vector<SequenceKernel> sequence_kernels;
};

// Equal layers that run as one loop.
struct LayerRun {
  Layer layer;
  int count;
};

Layer describe_layer(const TransformerStep& step, const LayerKind& kind);
Layer describe_embedding(const TransformerStep& step);

// With `is_tied` it uses the embedding's weights. With `is_tiled` it holds the logits of only a few tokens at a time.
Layer describe_head(const TransformerStep& step, bool is_tied, bool is_tiled);

// The op of such a kernel in a server's step.
Op ragged_kernel(const TransformerStep& step, SequenceKernel kernel, std::span<const Attention::Sequences> sequences);

}  // namespace podsim
