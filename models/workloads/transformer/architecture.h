#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "models/workloads/transformer/architecture.pb.h"

namespace podsim {

const ArchitectureList& model_presets();

// Throws an InputError that its caller places.
const Architecture& find_model(std::string_view name);

// Fills in what follows from other fields, and throws if one is missing or they contradict each other.
void complete_architecture(Architecture& model);

using Block = Architecture::Block;

// What sets one layer apart from others of its model.
struct LayerKind {
  std::vector<Block> blocks;
  int d_ff = 0;
  bool in_encoder = false;  // Of a model that has a decoder too.
  bool reuses_index = false;
  bool borrows_kv = false;                // Its attention reads an earlier layer's keys and values.
  bool predicts_next = false;             // It is a module for multi-token prediction.
  std::vector<int> quantisation_entries;  // The entries of a step's `quantisation` that list this layer.

  bool has(Block block) const { return std::ranges::find(blocks, block) != blocks.end(); }
  bool operator==(const LayerKind&) const = default;
};

// In order, without those for multi-token prediction.
std::vector<LayerKind> layers_of(const Architecture& model);
LayerKind multi_token_layer(const Architecture& model);

// Each kind and how many layers are of it, in the order in which they first appear.
std::vector<std::pair<LayerKind, int>> count_kinds(std::span<const LayerKind> layers);

// Makes these the model's layers: as `global_every` and `dense_layers` where those can say it, and else as a `pattern`.
void set_layers(Architecture& model, const std::vector<LayerKind>& layers);

bool has_block(const Architecture& model, Block block);

// Without a vision tower, and without modules for multi-token prediction, as published counts are.
double count_parameters(const Architecture& model);

}  // namespace podsim
