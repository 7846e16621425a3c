#pragma once

#include <map>

#include "models/workloads/autodiff/tape.h"
#include "models/workloads/transformer/architecture.h"
#include "models/workloads/transformer/step.h"

namespace podsim {

// A layer, the embedding or the output head, for one microbatch on one device. Counts are after the split over `tensor`
// and `expert`.
struct Layer {
  autodiff::Tape tape;
  double parameters = 0;
  double active_weights = 0;   // That one token meets.
  double attention_flops = 0;  // Forward, for one token, with nothing masked counted.
  double cache_bytes = 0;      // For each sequence.
};

Layer describe_layer(const TransformerStep& step, const LayerKind& kind);
Layer describe_embedding(const TransformerStep& step);

// With `is_tied` it uses the embedding's weights. With `is_tiled` it holds the logits of only a few tokens at a time.
Layer describe_head(const TransformerStep& step, bool is_tied, bool is_tiled);

std::map<LayerKind, int> count_kinds(const std::vector<LayerKind>& layers);

}  // namespace podsim
