#pragma once

#include <vector>

#include "scenarios/input/model_configs/families.h"
#include "scenarios/input/model_configs/quantisation_config.h"

namespace podsim {

// Looks up each matrix of the model in a quantiser's config, by its name in the checkpoint, and merges equal types.
std::vector<ModelChoice::Quantisation> stored_types(const QuantisationConfig& quantised, const TextConfig& config,
                                                    const Architecture& model, Notices& notices);

}  // namespace podsim
