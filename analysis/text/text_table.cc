#include "analysis/text/text_table.h"

#include <algorithm>

#include "engine/base/text.h"

namespace podsim {
namespace {

std::size_t width_of(const std::string& text) {
  return text.size() - std::count_if(text.begin(), text.end(), is_utf8_tail);
}

}  // namespace

std::string format_table(const std::vector<std::vector<std::string>>& rows, std::string_view alignment, int indent) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line(indent, ' ');
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - width_of(row[i]), ' ');
      line += (i < alignment.size() && alignment[i] == 'r' ? padding + row[i] : row[i] + padding) + "  ";
    }
    line = printable(line);
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

}  // namespace podsim
