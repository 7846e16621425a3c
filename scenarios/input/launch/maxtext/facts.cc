#include "scenarios/input/launch/maxtext/facts.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/text.h"
#include "scenarios/input/model_configs/config_keys.h"

namespace podsim {
namespace {

std::string_view without_role(std::string_view key) {
  return matches(key, "student_overrides.* teacher_overrides.*") ? key.substr(key.find('.') + 1) : key;
}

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
  key = without_role(key);
  const std::string name = lower_case(key);
  return matches(name, maxtext_facts("rl_keys").text) || maxtext_facts("defaults").find(key) != nullptr ||
         matches(name, maxtext_facts("also_read").text) || any_lists(maxtext_facts("tensors"), name) ||
         std::ranges::any_of(maxtext_facts("sizes").items, [&](const Document& part) { return any_lists(part, name); });
}

bool is_harmless_maxtext_key(std::string_view key) {
  key = without_role(key);
  return any_lists(maxtext_facts("harmless"), lower_case(key)) && maxtext_facts("unmodelled").find(key) == nullptr &&
         !is_used_maxtext_key(key);
}

const Document* built_in_config(std::string_view path) {
  const std::vector<Document>& configs = maxtext_facts("built_in_configs").items;
  const auto found = std::ranges::find(configs, path.substr(path.rfind('/') + 1), &Document::key);
  return found != configs.end() ? &*found : nullptr;
}

Document with_dotted_keys(Document keys) {
  std::vector<Document> flat;
  for (Document& key : keys.items) {
    if (key.kind != Document::Kind::kMap || !matches(key.key, maxtext_facts("nested_keys").text)) {
      flat.push_back(std::move(key));
      continue;
    }
    for (Document& item : key.items) flat.emplace_back(std::move(item)).key.insert(0, key.key + '.');
  }
  keys.items = std::move(flat);
  return keys;
}

}  // namespace podsim
