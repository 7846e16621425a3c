#include "scenarios/input/model_configs/config_keys.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/quantity.h"
#include "engine/base/text.h"

namespace podsim {
namespace {

constexpr std::int64_t kLargestCount = 1 << 30;

bool is_null(const Document& value) {
  return value.kind == Document::Kind::kNull || (value.kind == Document::Kind::kScalar && value.text == "None");
}

const std::string& text_in(const Document& value) {
  if (value.kind == Document::Kind::kScalar) return value.text;
  throw value.error(fmt::format("podsim can read `{}` only as one value", printable(value.key)), "give one");
}

}  // namespace

void ConfigKeys::add(const Document& map) {
  for (const Document& item : map.items) entries_.insert_or_assign(spelling_key(item.key), Entry{item});
}

void ConfigKeys::add_defaults(const Document& map) {
  for (const Document& item : map.items) entries_.try_emplace(spelling_key(item.key), Entry{item, true});
}

// A key of the config's own goes before any default.
const ConfigKeys::Entry* ConfigKeys::entry_of(std::string_view names) {
  const Entry* found = nullptr;
  for (const std::string_view name : split(names, ' ')) {
    const auto known = entries_.find(spelling_key(name));
    if (known == entries_.end()) continue;
    Entry& entry = known->second;
    entry.is_read = true;
    if (!is_null(entry.value) && (found == nullptr || (found->is_default && !entry.is_default))) found = &entry;
  }
  return found;
}

const Document* ConfigKeys::find(std::string_view names) {
  const Entry* entry = entry_of(names);
  return entry != nullptr ? &entry->value : nullptr;
}

bool ConfigKeys::is_given(std::string_view names) {
  const Entry* entry = entry_of(names);
  return entry != nullptr && !entry->is_default;
}

std::optional<int> ConfigKeys::count(std::string_view names) {
  const Document* value = find(names);
  if (value == nullptr || trim(text_in(*value)).starts_with('-')) return std::nullopt;
  return count_of(*value);
}

std::optional<double> ConfigKeys::number(std::string_view names) {
  const Document* value = find(names);
  if (value == nullptr) return std::nullopt;
  return placed_in(*value, [&] { return parse_number(text_in(*value)); });
}

bool ConfigKeys::flag(std::string_view names, bool otherwise) {
  const Document* value = find(names);
  if (value == nullptr) return otherwise;
  return placed_in(*value, [&] { return parse_bool(text_in(*value)); });
}

std::string ConfigKeys::word(std::string_view names) {
  const Document* value = find(names);
  return value == nullptr ? "" : lower_case(trim(text_in(*value)));
}

const Document* ConfigKeys::list(std::string_view names) {
  const Document* value = find(names);
  return value != nullptr && value->kind == Document::Kind::kList && !value->items.empty() ? value : nullptr;
}

std::vector<const Document*> ConfigKeys::unread() const {
  std::vector<const Document*> values;
  for (const auto& [key, entry] : entries_) {
    if (!entry.is_default && !entry.is_read) values.push_back(&entry.value);
  }
  std::ranges::sort(values, {}, &Document::key);
  return values;
}

Document parse_embedded_document(std::initializer_list<const char*> texts) {
  std::string all;
  for (const char* text : texts) all += text;
  return parse_argument(all, "podsim");
}

int count_of(const Document& value) {
  const std::int64_t count = placed_in(value, [&] { return parse_integer(text_in(value)); });
  if (count >= 0 && count <= kLargestCount) return static_cast<int>(count);
  throw value.error(fmt::format("`{}` is past its limits", printable(value.key)),
                    fmt::format("give 0 to {}", kLargestCount));
}

int capped_product(int a, int b) { return static_cast<int>(std::min(std::int64_t{a} * b, kLargestCount)); }

bool is_off(const Document& value) {
  if (value.kind != Document::Kind::kScalar) return std::ranges::all_of(value.items, is_off);
  const std::string word = lower_case(trim(value.text));
  return word.empty() || matches(word, "false no off none 0 0.0 -1 -1.0");
}

bool matches(std::string_view key, std::string_view patterns) {
  return std::ranges::any_of(split(patterns, ' '), [&](std::string_view pattern) {
    const bool any_start = pattern.starts_with('*');
    const bool any_end = pattern.ends_with('*');
    pattern = pattern.substr(any_start ? 1 : 0, pattern.size() - (any_start ? 1 : 0) - (any_end ? 1 : 0));
    if (any_start && any_end) return key.find(pattern) != std::string_view::npos;
    return any_start ? key.ends_with(pattern) : (any_end ? key.starts_with(pattern) : key == pattern && !key.empty());
  });
}

}  // namespace podsim
