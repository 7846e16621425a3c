#include "engine/base/notices.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/text.h"

namespace podsim {

void Notices::no_effect(bool is_given, std::string_view field, std::string_view where) {
  if (is_given) warn(kNoEffect, fmt::format("`{}` has no effect {}", field, where));
}

void Notices::add(Notice notice) {
  notice.text = printable(notice.text);
  if (std::ranges::find(notices_, notice) == notices_.end()) notices_.push_back(std::move(notice));
}

void Notices::add(const Notices& others) {
  for (const Notice& notice : others.all()) add(notice);
}

const Notices::Notice* Notices::find(std::string_view code) const {
  const auto found = std::ranges::find(notices_, code, &Notice::code);
  return found != notices_.end() ? &*found : nullptr;
}

}  // namespace podsim
