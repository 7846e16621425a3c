#pragma once

#include "models/workloads/transformer/transformer.pb.h"
#include "scenarios/input/document.h"

namespace podsim {

// The text model in a Hugging Face config.json. A family or a size that podsim does not know is refused by its name.
Architecture read_hugging_face_config(const Document& whole, Warnings& warnings);

// Takes the types that a quantised checkpoint stores its weights in, unless the choice gives them.
void read_quantisation(const Document& whole, ModelChoice& choice, Warnings& warnings);

}  // namespace podsim
