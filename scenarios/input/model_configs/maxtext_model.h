#pragma once

#include <optional>

#include "models/workloads/transformer/architecture.h"
#include "scenarios/input/model_configs/config_keys.h"

// A model's shape as MaxText's keys, both ways.
namespace podsim {

// One part of what podsim knows of MaxText's keys.
const Document& maxtext_facts(std::string_view part);

// What differs between MaxText's releases. Without a name, it is the one that the built-in steps were compared with.
const Document& maxtext_release(const std::string& name);

// The keys must have MaxText's defaults behind them.
Architecture read_maxtext_model(ConfigKeys& keys);

// As a file of MaxText's models folder has them. None if no decoder block of MaxText's makes this model.
std::optional<Document> maxtext_keys_of(const Architecture& model);

// Whether MaxText has a model of the preset's name.
bool is_maxtext_model(const Architecture& preset);

}  // namespace podsim
