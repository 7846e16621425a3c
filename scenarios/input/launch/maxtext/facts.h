#pragma once

#include <string>
#include <string_view>

#include "scenarios/input/document.h"

// What podsim knows of MaxText, from the files of data/.
namespace podsim {

inline constexpr const char* kLaterMaxText = "0.2.7";

// One top key of those files.
const Document& maxtext_facts(std::string_view part);

// What differs between MaxText's releases. Without a name, it is the one that the built-in steps were compared with.
const Document& maxtext_release(const std::string& name);

// Whether podsim reads this key, for some model.
bool is_used_maxtext_key(std::string_view key);

// Whether the key cannot bear on a training run's cost, whatever its value.
bool is_harmless_maxtext_key(std::string_view key);

// The keys of one of MaxText's own configs, which then need not be at hand. Null for any other file.
const Document* built_in_config(std::string_view path);

// With `lora: {lora_rank: 8}` as `lora.lora_rank: 8`, as on the command line.
Document with_dotted_keys(Document keys);

}  // namespace podsim
