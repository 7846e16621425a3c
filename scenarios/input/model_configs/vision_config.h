#pragma once

#include <optional>

#include "models/workloads/transformer/architecture.pb.h"
#include "scenarios/input/document.h"

namespace podsim {

// The vision tower of a whole config.json, if podsim knows its kind.
std::optional<Architecture::Vision> read_vision_config(const Document& whole);

}  // namespace podsim
