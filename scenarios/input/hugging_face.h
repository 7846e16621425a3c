#pragma once

#include "models/workloads/transformer/transformer.pb.h"
#include "scenarios/input/document.h"

namespace podsim {

// The architecture in a Hugging Face config.json. An unknown model_type is refused by name.
Architecture read_hugging_face_config(const Document& whole);

}  // namespace podsim
