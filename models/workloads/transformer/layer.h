#pragma once

#include <vector>

#include "models/workloads/autodiff/partition.h"
#include "models/workloads/transformer/architecture.h"
#include "models/workloads/transformer/step.h"

namespace podsim {

// A kernel whose cost depends on each sequence's own lengths: that of a block, or of the indexer before it.
struct SequenceKernel {
  Block block;
  bool is_indexer = false;

  bool operator==(const SequenceKernel&) const = default;
};

// A layer, the embedding or the output head, for one microbatch on one device.
struct Layer {
  // Equal weights of [k, n], each in shards over a group.
  struct Matrices {
    double k;
    double n;
    double count;
    autodiff::Group shards;
  };

  autodiff::DeviceTape tape;
  double parameters = 0;
  double active_weights = 0;   // The weights that one token is multiplied by.
  double attention_flops = 0;  // Forward, for one token, with nothing masked counted.
  double untrained_flops = 0;  // The same, of work that has no backward pass.
  double cache_bytes = 0;      // For each sequence.
  bool is_vocabulary = false;
  bool is_outside_scan = false;
  bool routes_tokens = false;
  bool is_frozen = false;  // It has no backward pass.
  bool is_idle = false;    // Its weights are held, but it does not run.
  bool is_head = false;    // All layers of its run share their weights.
  std::vector<Matrices> matrices;
  std::vector<SequenceKernel> sequence_kernels;
};

// Equal layers that run as one loop.
struct LayerRun {
  Layer layer;
  int count;
};

Layer describe_layer(const TransformerStep& step, const LayerKind& kind);

// Several layers as one remat checkpoint. The names of its ops begin with `prefix`.
Layer describe_layers(const TransformerStep& step, std::span<const LayerKind> kinds, const std::string& prefix = "");

Layer describe_embedding(const TransformerStep& step);

// A tied head uses the embedding's weights, and that of multi-token prediction the first head's.
enum class HeadKind : std::uint8_t { kOwn, kTied, kOfFurtherToken };

// It takes one of `tiles` equal parts of the tokens.
Layer describe_head(const TransformerStep& step, HeadKind kind, int tiles);

// The op of such a kernel in a server's step.
Op ragged_kernel(const TransformerStep& step, SequenceKernel kernel, std::span<const Attention::Sequences> sequences);

}  // namespace podsim
