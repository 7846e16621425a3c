#include "scenarios/input/launch/vllm/facts.h"

#include <algorithm>

#include "engine/base/text.h"
#include "scenarios/input/model_configs/checkpoint.h"
#include "scenarios/input/model_configs/config_keys.h"

namespace podsim::vllm {
namespace {

struct Name {
  std::string stem;
  bool is_fp8 = false;
  bool has_date = false;
};

Name parse_name(std::string_view whole) {
  const std::string text = lower_case(whole.substr(whole.rfind('/') + 1));
  Name name;
  for (const std::string_view word : split(text, '-')) {
    const bool is_date = word.size() == 4 && to_integer(word).has_value();
    name.is_fp8 = name.is_fp8 || word == "fp8";
    name.has_date = name.has_date || is_date;
    if (!is_date && !matches(word, "meta instruct it chat hf base pt thinking fp8 dynamic v0.*")) name.stem += word;
  }
  return name;
}

}  // namespace

const Document& facts(std::string_view part) {
  static const Document all = parse_embedded_document({
#include "scenarios/input/launch/vllm/data.inc"
  });
  return *all.find(part);
}

std::optional<HubModel> find_hub_model(std::string_view name) {
  const Name wanted = parse_name(name);
  const auto is_wanted = [&](const Document& other) { return parse_name(other.text).stem == wanted.stem; };
  for (const Document& entry : facts("models").items) {
    const bool is_own = parse_name(entry.key).stem == wanted.stem || is_wanted(*entry.find("hub"));
    if (is_own || (entry.find("also") != nullptr && std::ranges::any_of(entry.find("also")->items, is_wanted)))
      return HubModel{entry, wanted.is_fp8 || entry.find("weights") != nullptr, is_own && !wanted.has_date};
  }
  return std::nullopt;
}

std::optional<int> published_length(const std::string& model, InputFiles& files) {
  if (const Document* entry = facts("models").find(model)) return count_of(*entry->find("length"));
  if (!is_file_name(model)) return std::nullopt;
  return read_checkpoint(model, files)->length;
}

}  // namespace podsim::vllm
