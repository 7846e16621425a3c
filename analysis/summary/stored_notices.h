#pragma once

#include "analysis/summary/notice.pb.h"
#include "engine/base/notices.h"

// A result, such as a Summary, stores its `notices`, and repeats the text of each warning in `warnings`.
namespace podsim {

// Recovers the code and level of a notice from a file older than podsim 0.3, which stored only its text.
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
