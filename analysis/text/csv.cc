#include "analysis/text/csv.h"

#include "analysis/text/utf8.h"
#include "engine/base/text.h"

namespace podsim {

std::string csv_text(std::string text) {
  text = as_utf8(std::move(text));
  const bool is_number =
      text.size() > 1 && text.find_first_not_of("0123456789.", 1) == std::string::npos && text[0] == '-';
  if (!text.empty() && std::string_view("=+-@\t\r").find(text[0]) != std::string_view::npos && !is_number)
    text.insert(text.begin(), '\'');
  return text.find_first_of(",\";\r\n") == std::string::npos ? text : '"' + replace_all(text, "\"", "\"\"") + '"';
}

}  // namespace podsim
