#pragma once

#include <string>
#include <vector>

#include "models/workloads/transformer/transformer.pb.h"

namespace podsim {

const ArchitectureList& model_presets();

// Throws an InputError that its caller places.
const Architecture& find_model(std::string_view name);

// Fills in what follows from other fields, and throws if one is missing or they contradict each other.
void complete_architecture(Architecture& model);

// What sets one layer apart from others of its model.
struct LayerKind {
  bool in_encoder = false;  // Of a model that has a decoder too.
  bool has_experts = false;
  bool is_local = false;

  auto operator<=>(const LayerKind&) const = default;  // NOLINT(modernize-use-nullptr): it sees a 0 in the expansion.
};

std::vector<LayerKind> layers_of(const Architecture& model);

// One layer's attention.
struct AttentionShape {
  int kv_heads;
  int key_dim;
  int value_dim;
  bool shares_kv;
  bool is_causal;
  int window;  // 0: the whole sequence.
  bool chunked;

  // The keys that a query meets on average. By the convention of MFU, a causal mask halves them exactly.
  double keys_met(double sequence) const;

  // The share of a sequence's pairs of a query and a key that are not masked, with the diagonal.
  double unmasked_share(double sequence) const;
};

AttentionShape attention_of(const Architecture& model, const LayerKind& kind);

double count_parameters(const Architecture& model);

}  // namespace podsim
