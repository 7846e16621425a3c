#pragma once

#include <array>
#include <map>
#include <optional>

#include "models/program/ops.h"
#include "models/workloads/transformer/architecture.h"
#include "models/workloads/transformer/step.h"

namespace podsim {

// A part of a layer's work for one microbatch on one device.
struct Piece {
  enum class Again : std::uint8_t { kUnlessSaved, kNever, kAlways };

  ops::List forward;
  ops::List backward;

  // Whether the backward pass first repeats `forward`. One that makes no savable tensor is repeated under any remat.
  Again again = Again::kUnlessSaved;
  std::optional<TransformerWorkload::Tensor> makes;
};

// A layer, the embedding or the output head, on one device. Counts are after the split over `tensor` and `expert`.
struct Layer {
  std::vector<Piece> pieces;
  double weights = 0;  // Parameters outside routed experts.
  double expert_weights = 0;
  double largest_weights = 0;  // Of one matmul.
  double adapters = 0;         // LoRA's parameters.
  double active_weights = 0;   // That one token meets.
  double attention_flops = 0;  // Forward, for one token, with nothing masked counted.

  std::array<double, TransformerWorkload::Tensor_ARRAYSIZE> tensor_bytes{};
  double other_bytes = 0;  // Activations that are saved only without remat.
  double cache_bytes = 0;  // For each sequence.

  double parameters() const { return weights + expert_weights; }
};

Layer describe_layer(const TransformerStep& step, const LayerKind& kind);
Layer describe_embedding(const TransformerStep& step);
Layer describe_head(const TransformerStep& step);

std::map<LayerKind, int> count_kinds(const std::vector<LayerKind>& layers);

}  // namespace podsim
