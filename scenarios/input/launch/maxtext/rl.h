#pragma once

#include "engine/base/notices.h"
#include "models/rl/rl.pb.h"
#include "scenarios/input/model_configs/config_keys.h"
#include "topology/graph/fabric.h"

namespace podsim {

// The keys of MaxText's train_rl. `step` and `meshes` are what the same keys make of a step of pre-training.
RlWorkload read_maxtext_rl(ConfigKeys& keys, const Fabric& fabric, TransformerWorkload step, const MeshSpec& meshes,
                           Notices& notices);

}  // namespace podsim
