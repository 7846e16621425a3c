#pragma once

#include <vector>

#include "scenarios/input/model_configs/families.h"
#include "scenarios/input/model_configs/quantisation_config.h"

namespace podsim {

// Asks a quantiser's config of each matrix of the model, by its name in the checkpoint, and joins equal answers.
std::vector<ModelChoice::Quantisation> stored_types(const QuantisationConfig& quantised, const TextConfig& config,
                                                    const Architecture& model, Notices& notices);

}  // namespace podsim
