#include "scenarios/input/table.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/quantity.h"
#include "engine/base/text.h"

namespace podsim {
namespace {

constexpr int kMostTitleRows = 50;

// Takes one row off `text`, and counts the lines that it spans.
template <typename Cell>
int take_row(std::string_view& text, char separator, std::vector<Cell>& cells) {
  cells.assign(1, {});
  int lines = 1;
  bool is_quoted = false;
  std::size_t at = 0;
  for (; at < text.size() && (is_quoted || text[at] != '\n'); ++at) {
    const char c = text[at];
    if (c == '"' && is_quoted && text.substr(at + 1).starts_with('"')) {
      cells.back().text += text[++at];
    } else if (c == '"' && (is_quoted || trim(cells.back().text).empty())) {
      is_quoted = !is_quoted;
    } else if (c == separator && !is_quoted) {
      cells.push_back({"", static_cast<int>(at) + 2});
    } else {
      cells.back().text += c;
      lines += c == '\n' ? 1 : 0;
    }
  }
  text.remove_prefix(std::min(at + 1, text.size()));
  return is_quoted ? 0 : lines;
}

// A spreadsheet writes an error in capitals and in its user's language (#N/A, #DIV/0!, #WERT!, #NV), and a number that
// is too wide for its column as ####. Those are cells.
bool is_comment(std::string_view first_cell, std::size_t cells) {
  if (!first_cell.starts_with('#')) return false;
  const std::string_view word = trim(first_cell).substr(1);
  const bool is_in_capitals = !word.empty() && std::isdigit(static_cast<unsigned char>(word.front())) == 0 &&
                              std::ranges::none_of(word, [](unsigned char c) { return c == ' ' || std::islower(c); });
  return !is_in_capitals || (cells == 1 && word != "N/A" && !word.ends_with('!') && !word.ends_with('?'));
}

}  // namespace

InputError TableRow::error(std::size_t column, const std::string& problem, std::string hint) const {
  const std::size_t at = std::min(positions_[column], cells_.size() - 1);
  if (text(column).starts_with('#'))
    hint = "a spreadsheet writes #N/A or the like where a formula fails; mend the formula, or remove the row";
  return {SourceLocation{*file_, line_, cells_[at].column}, problem, std::move(hint)};
}

std::string_view TableRow::text(std::size_t column) const {
  return positions_[column] < cells_.size() ? trim(cells_[positions_[column]].text) : "";
}

template <typename Parse>
auto TableRow::number(std::size_t column, Parse parse) const {
  const std::string& name = names_[column];
  std::string text(this->text(column));
  if (text.empty()) throw error(column, fmt::format("`{}` is empty", name), "fill it in, or remove the row");
  if (has_decimal_commas_ && std::count(text.begin(), text.end(), ',') == 1)
    std::replace(text.begin(), text.end(), ',', '.');
  try {
    const auto value = parse(text);
    if (value < 0) throw InputError("", fmt::format("{} is negative", in_quotes(text)), "give zero or more");
    return value;
  } catch (const InputError& problem) {
    throw error(column, fmt::format("in `{}`, {}", name, problem.what()), problem.hint());
  }
}

std::int64_t TableRow::count(std::size_t column, std::int64_t most) const {
  const std::int64_t value = number(column, parse_integer);
  if (value <= most) return value;
  throw error(column, fmt::format("`{}` is {}, which is out of range", names_[column], value),
              fmt::format("give 0 to {}", most));
}

std::int64_t TableRow::bytes(std::size_t column) const { return number(column, parse_bytes); }

double TableRow::rate(std::size_t column) const {
  const double value = number(column, parse_bytes_per_second);
  if (value == 0) throw error(column, fmt::format("`{}` is zero", names_[column]), "give a rate, or remove the row");
  return value;
}

double TableRow::seconds(std::size_t column) const {
  return number(column, [](const std::string& text) {
    return std::isalpha(static_cast<unsigned char>(text.back())) != 0 ? parse_seconds(text) : parse_number(text);
  });
}

Duration TableRow::instant(std::size_t column) const {
  const double given = seconds(column);
  if (given > to_seconds(kTimeLimit))
    throw error(column, "this time is past the limit of 100 days", "count seconds from the start of the run");
  return to_duration(given);
}

void read_table(std::string_view text, const std::string& file, const std::vector<std::string>& columns,
                const std::function<void(const TableRow&)>& visit) {
  std::vector<TableColumn> named;
  named.reserve(columns.size());
  for (const std::string& name : columns) named.push_back({{name}});
  read_table_with(text, file, named, visit);
}

void read_table_with(std::string_view text, const std::string& file, const std::vector<TableColumn>& columns,
                     const std::function<void(const TableRow&)>& visit) {
  TableRow row;
  row.file_ = &file;
  std::vector<std::string> needed;
  for (const TableColumn& column : columns) {
    if (!column.is_optional) needed.push_back(column.names.front());
  }
  std::vector<std::string> fewest_missing = needed;
  const auto is_header = [&] {
    std::vector<std::string> missing;
    row.positions_.assign(columns.size(), TableRow::kAbsent);
    row.names_.resize(columns.size());
    for (std::size_t i = 0; i < columns.size(); ++i) {
      std::ptrdiff_t count = 0;
      for (auto name = columns[i].names.begin(); name != columns[i].names.end() && count == 0; ++name) {
        const auto matches = [&](const TableRow::Cell& cell) { return spelling_key(cell.text) == spelling_key(*name); };
        count = std::ranges::count_if(row.cells_, matches);
        if (count > 0) row.positions_[i] = std::ranges::find_if(row.cells_, matches) - row.cells_.begin();
        row.names_[i] = *name;
      }
      if (count > 1 || (count == 0 && !columns[i].is_optional)) missing.push_back(columns[i].names.front());
    }
    if (missing.size() < fewest_missing.size()) fewest_missing = missing;
    return missing.empty();
  };
  char separator = '\0';
  int line = 1;
  for (; separator == '\0' && !text.empty() && line <= kMostTitleRows; ++line) {
    const std::string_view whole = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(whole.size() + 1, text.size()));
    for (const char candidate : {',', ';', '\t', '|'}) {
      std::string_view copy = whole;
      if (separator == '\0' && take_row(copy, candidate, row.cells_) > 0 && is_header()) separator = candidate;
    }
  }
  if (separator == '\0')
    throw InputError(
        SourceLocation{file},
        fewest_missing == needed ? "found no header row" : "the header lacks or repeats " + join(fewest_missing),
        "it must name each of these columns once: " + join(needed));
  const std::size_t width = row.cells_.size();
  row.has_decimal_commas_ = separator != ',';

  const auto is_blank = [](const TableRow::Cell& cell) { return trim(cell.text).empty(); };
  const int header_line = line - 1;
  bool has_rows = false;
  while (!text.empty()) {
    row.line_ = line;
    const int lines = take_row(text, separator, row.cells_);
    if (lines == 0) throw InputError(SourceLocation{file, line}, "a quote is never closed", "close it, or remove it");
    line += lines;
    if (std::all_of(row.cells_.begin(), row.cells_.end(), is_blank) ||
        is_comment(row.cells_.front().text, row.cells_.size()))
      continue;
    if (row.cells_.size() > width &&
        !std::all_of(row.cells_.begin() + static_cast<std::ptrdiff_t>(width), row.cells_.end(), is_blank)) {
      throw InputError(SourceLocation{file, row.line_, row.cells_[width].column},
                       "this row has more cells than the header",
                       "write numbers without thousands separators, and with a decimal point");
    }
    visit(row);
    has_rows = true;
  }
  if (!has_rows) {
    throw InputError(SourceLocation{file, header_line}, "the table has no rows under its header",
                     "add one; rows that begin with # are comments");
  }
}

}  // namespace podsim
