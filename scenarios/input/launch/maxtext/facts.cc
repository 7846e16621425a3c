#include "scenarios/input/launch/maxtext/facts.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/text.h"
#include "scenarios/input/model_configs/config_keys.h"

namespace podsim {
namespace {

bool any_lists(const Document& table, std::string_view key) {
  return std::ranges::any_of(table.items, [&](const Document& keys) { return matches(key, keys.text); });
}

}  // namespace

const Document& maxtext_facts(std::string_view part) {
  static const Document all = parse_embedded_document({
#include "scenarios/input/launch/maxtext/data.inc"
  });
  return *all.find(part);
}

const Document& maxtext_release(const std::string& name) {
  const std::vector<Document>& releases = maxtext_facts("releases").items;
  if (name.empty()) return releases.front();
  const auto numbers_of = [](std::string_view version) {
    std::vector<std::int64_t> numbers;
    for (const std::string_view part : split(version, '.')) numbers.push_back(to_integer(part).value_or(-1));
    return numbers;
  };
  const std::vector<std::int64_t> wanted = numbers_of(name);
  if (std::ranges::count(wanted, -1) > 0)
    throw InputError("", fmt::format("{} is no release", in_quotes(name)), "write it as in 0.2.7");
  return wanted < numbers_of(releases.back().key) ? releases.front() : releases.back();
}

bool is_used_maxtext_key(std::string_view key) {
  const std::string name = lower_case(key);
  return maxtext_facts("defaults").find(key) != nullptr || matches(name, maxtext_facts("also_read").text) ||
         any_lists(maxtext_facts("tensors"), name) ||
         std::ranges::any_of(maxtext_facts("sizes").items, [&](const Document& part) { return any_lists(part, name); });
}

bool is_harmless_maxtext_key(std::string_view key) {
  return any_lists(maxtext_facts("harmless"), lower_case(key)) && maxtext_facts("unmodelled").find(key) == nullptr &&
         !is_used_maxtext_key(key);
}

bool is_built_in_config(std::string_view path) { return matches(path, "base.yml */base.yml sft.yml */sft.yml"); }

Document with_dotted_keys(Document keys) {
  const auto lora = std::ranges::find(keys.items, "lora", &Document::key);
  if (lora == keys.items.end() || lora->kind != Document::Kind::kMap) return keys;
  std::vector<Document> own = std::move(lora->items);
  keys.items.erase(lora);
  for (Document& item : own) {
    item.key.insert(0, "lora.");
    keys.items.push_back(std::move(item));
  }
  return keys;
}

}  // namespace podsim
