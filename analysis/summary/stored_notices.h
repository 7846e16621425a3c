#pragma once

#include "analysis/summary/notice.pb.h"
#include "engine/base/notices.h"

// A result, such as a Summary, holds its `notices`, and the texts of its `warnings` once more.
namespace podsim {

// Files from before podsim 0.3 have only texts, and call each a warning.
Notices::Notice notice_of_uncoded(std::string text);

template <typename Result>
void store_notices(const Notices& notices, Result& result) {
  for (const auto& [code, level, text] : notices.all()) {
    Notice& stored = *result.add_notices();
    stored.set_code(code);
    stored.set_level(name_of(level));
    stored.set_text(text);
    if (level == Notices::Level::kWarning) result.add_warnings(text);
  }
}

template <typename Result>
Notices notices_of(const Result& result) {
  using enum Notices::Level;
  Notices notices;
  for (const Notice& stored : result.notices())
    notices.add({stored.code(), stored.level() == name_of(kNote) ? kNote : kWarning, stored.text()});
  return notices;
}

}  // namespace podsim
