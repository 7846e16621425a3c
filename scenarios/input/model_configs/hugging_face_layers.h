#pragma once

#include "models/workloads/transformer/architecture.h"
#include "scenarios/input/model_configs/config_keys.h"

namespace podsim {

// Which blocks each layer has, in any of the ways in which configs say so. The model has its sizes already, and gets
// its window and its layers.
void read_layers(ConfigKeys& keys, Architecture& model);

}  // namespace podsim
