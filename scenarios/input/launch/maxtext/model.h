#pragma once

#include <optional>

#include "models/workloads/transformer/architecture.h"
#include "scenarios/input/model_configs/config_keys.h"

// A model's shape as MaxText's keys, both ways.
namespace podsim {

// A file of MaxText's models folder.
struct MaxTextModel {
  Document keys;
  std::optional<Architecture> preset;  // The one that it takes its sizes from.
};

// Each throws an InputError that its caller places: for a model of MaxText's that podsim has no blocks for, and for a
// name that it does not know.
void refuse_unknown_model(const std::string& name);
MaxTextModel find_maxtext_model(const std::string& name);

// The keys must have MaxText's defaults behind them.
Architecture read_maxtext_model(ConfigKeys& keys);

// As a file of MaxText's models folder has them. None if no decoder block of MaxText's makes this model.
std::optional<Document> maxtext_keys_of(const Architecture& model);

// If no decoder block makes the model, these two throw an InputError that their caller places.
Document maxtext_shape_of(const Architecture& model);
std::string decoder_block_of(const Architecture& model);

// Whether MaxText builds the same layers of both. Their multi-token prediction may differ.
bool has_shape_of(const Architecture& model, const Architecture& preset);

// The layers that MaxText deals out to a pipeline's stages.
int pipelined_layers(const Architecture& model, const std::string& block);

// Whether MaxText has a model of the preset's name.
bool is_maxtext_model(const Architecture& preset);

}  // namespace podsim
