#pragma once

#include <string_view>

#include "scenarios/input/document.h"

// A key that podsim does not use may hold a secret, such as MaxText's `hf_access_token`. So whatever shows a scenario,
// or a part of one, shows it without such values.
namespace podsim {

inline constexpr const char* kWithheld = "(unused)";

// A missing comma, or a line that is indented too far, joins two of MaxText's keys, as in `model_name: llama3.1-8b
// hf_access_token=...`. This throws an InputError for such a map of keys, and quotes no value.
void refuse_joined_keys(const Document& keys);

Document without_unused_values(Document scenario);
// The same for the value of one field, such as "workload.maxtext.set".
Document without_unused_values(Document value, std::string_view field);

}  // namespace podsim
