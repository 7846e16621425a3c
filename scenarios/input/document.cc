#include "scenarios/input/document.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/text.h"

namespace podsim {
namespace {

// Takes "name", ".name" or "[3]" off the front of a field.
std::string_view take_part(std::string_view& field) {
  if (field.starts_with('.')) field.remove_prefix(1);
  const std::string_view part = field.substr(0, field.find_first_of(".[", 1));
  field.remove_prefix(part.size());
  return part;
}

std::optional<std::size_t> index_in(std::string_view part) {
  const auto index = to_integer(part.starts_with('[') && part.ends_with(']') ? part.substr(1, part.size() - 2) : part);
  return index && *index >= 0 ? std::optional<std::size_t>(*index) : std::nullopt;
}

}  // namespace

Document Document::scalar(std::string text) { return scalar(std::move(text), Place()); }

Document Document::scalar(std::string text, Place place) {
  return {.kind = Kind::kScalar, .text = std::move(text), .place = std::move(place)};
}

const Document* Document::find(std::string_view name) const {
  if (kind != Kind::kMap) return nullptr;
  const std::string wanted = spelling_key(name);
  const auto found =
      std::find_if(items.begin(), items.end(), [&](const Document& item) { return spelling_key(item.key) == wanted; });
  return found == items.end() ? nullptr : &*found;
}

const Document& Document::nearest(std::string_view field) const {
  if (field.empty()) return *this;
  if (const Document* dotted = find(field.substr(field.starts_with('.') ? 1 : 0))) return *dotted;
  const std::string_view part = take_part(field);
  const auto index = index_in(part);
  if (kind == Kind::kList && index && *index < items.size()) return items[*index].nearest(field);
  if (kind != Kind::kList && index == 0U) return nearest(field);  // One item, written without its list.
  const Document* item = find(part);
  return item == nullptr ? *this : item->nearest(field);
}

void Document::set(std::string_view field, Document value) {
  if (std::count(field.begin(), field.end(), '.') > kDeepestNesting)
    throw value.error("the path is past the limit of nesting", "check it");
  const std::string_view part = take_part(field);
  const bool removes = value.kind == Kind::kNull;
  if (kind == Kind::kMap && part == "[0]" && !field.empty())
    return set(field, std::move(value));  // One item, without its list.
  if (removes && kind != Kind::kList && !part.starts_with('[') && kind != Kind::kScalar && find(part) == nullptr)
    return;
  Document* item = nullptr;
  if (kind == Kind::kList || part.starts_with('[')) {
    const auto index = index_in(part);
    if (kind != Kind::kList || !index || *index >= items.size()) {
      throw value.error(fmt::format("{} is no index into `{}`", in_quotes(part), key),
                        fmt::format("that list has {} items, from [0]", kind == Kind::kList ? items.size() : 0));
    }
    item = &items[*index];
  } else {
    if (kind == Kind::kScalar)
      throw value.error(fmt::format("`{}` is one value, and has no {}", key, in_quotes(part)), "set it as a whole");
    kind = Kind::kMap;
    const Document* known = find(part);
    if (known == nullptr)
      known = &items.emplace_back(Document{.key = std::string(part), .place = value.place, .key_place = value.place});
    item = &items[known - items.data()];
  }
  if (!field.empty()) return item->set(field, std::move(value));
  value.key = item->key;
  value.key_place = value.place;
  *item = std::move(value);
  if (removes) items.erase(items.begin() + (item - items.data()));
}

}  // namespace podsim
