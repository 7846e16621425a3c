#pragma once

#include "engine/base/notices.h"
#include "models/workloads/transformer/transformer.pb.h"
#include "scenarios/input/document.h"

namespace podsim {

// The text model in a Hugging Face config.json. A family or a size that podsim does not know is refused by its name.
Architecture read_hugging_face_config(const Document& whole, Notices& notices);

// Takes the types that a quantised checkpoint stores its weights in, unless the choice gives them.
void read_quantisation(const Document& whole, ModelChoice& choice, Notices& notices);

}  // namespace podsim
