#pragma once

#include <optional>
#include <string>

#include "scenarios/input/document.h"
#include "scenarios/input/files.h"

namespace podsim::vllm {

// A part of the files in data/.
const Document& facts(std::string_view part);

struct HubModel {
  const Document& entry;  // Of the `models`.
  bool is_fp8;            // By its name, or as it is published.
  bool length_is_known;   // Later versions and other models of that shape may allow longer requests.
};

// By a preset's name, or by a name on the Hub with any owner and the usual endings, such as -Instruct and -FP8.
std::optional<HubModel> find_hub_model(std::string_view name);

// The longest sequence that a preset, a config.json or a folder was published for, if that is known.
std::optional<int> published_length(const std::string& model, InputFiles& files);

}  // namespace podsim::vllm
