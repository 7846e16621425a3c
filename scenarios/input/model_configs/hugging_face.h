#pragma once

#include "engine/base/notices.h"
#include "models/workloads/transformer/architecture.pb.h"
#include "scenarios/input/model_configs/families.h"

namespace podsim {

// The text model of a config, with its vision tower if podsim knows that. A key that podsim cannot model is refused.
Architecture read_hugging_face_config(const TextConfig& config, Notices& notices);

}  // namespace podsim
