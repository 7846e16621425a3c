#include "scenarios/input/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "engine/base/quantity.h"
#include "engine/base/text.h"

namespace podsim {
namespace {

constexpr int kMostTitleRows = 50;

constexpr const char* kStrayQuoteHint =
    "remove the quote, or put its whole cell in quotes and write each quote within it twice";

struct TakenRow {
  std::string_view text;  // As the file has it.
  bool is_closed = true;

  // Offsets in `text` of opening quotes: the last one; the first whose cell spans lines; and the first whose cell spans
  // lines or separators and goes on after its closing quote.
  std::size_t last_quote = 0;
  std::size_t joining_quote = std::string_view::npos;
  std::size_t loose_quote = std::string_view::npos;
};

// Takes one row off `text`.
template <typename Cell>
TakenRow take_row(std::string_view& text, char separator, std::vector<Cell>& cells) {
  cells.assign(1, {});
  TakenRow row;
  const char stops[] = {separator, '\n', '\0'};
  std::size_t at = 0;
  for (; at < text.size() && (!row.is_closed || text[at] != '\n'); ++at) {
    const char c = text[at];
    if (c == '"' && !row.is_closed && text.substr(at + 1).starts_with('"')) {
      cells.back().text += text[++at];
    } else if (c == '"' && !row.is_closed) {
      row.is_closed = true;
      const std::string_view rest = text.substr(at + 1);
      if (cells.back().text.find_first_of(stops) != std::string::npos &&
          !trim(rest.substr(0, rest.find_first_of(stops))).empty())
        row.loose_quote = std::min(row.loose_quote, row.last_quote);
    } else if (c == '"' && trim(cells.back().text).empty()) {
      row.is_closed = false;
      row.last_quote = at;
    } else if (c == separator && row.is_closed) {
      cells.push_back({"", static_cast<int>(at) + 2});
    } else {
      cells.back().text += c;
      if (c == '\n') row.joining_quote = std::min(row.joining_quote, row.last_quote);
    }
  }
  row.text = text.substr(0, at);
  text.remove_prefix(std::min(at + 1, text.size()));
  return row;
}

// Digits first, and no word that is too long for a unit.
bool looks_like_number(std::string_view cell) {
  const std::string bare = replace_all(std::string(cell), "\"", "");
  const std::string_view text = trim(bare);
  const auto is_letter = [](unsigned char c, bool /*wanted*/) { return std::isalpha(c) != 0; };
  return text.find_first_of("0123456789.") == 0 &&
         std::search_n(text.begin(), text.end(), 5, true, is_letter) == text.end();
}

// Whether a line would be a row, but for its quotes: it has a number at each of the places `numbers`. Free text may
// hold separators, so a place counts from either end.
bool looks_like_row(std::string_view line, char separator, std::size_t width, const std::vector<std::size_t>& numbers) {
  const std::vector<std::string_view> cells = split(line, separator);
  if (cells.size() < width) return false;
  const std::size_t extra = cells.size() - width;
  if (extra > 0 && std::ranges::all_of(cells, looks_like_number)) return false;  // A list within a text.
  return std::ranges::all_of(
      numbers, [&](std::size_t at) { return looks_like_number(cells[at]) || looks_like_number(cells[at + extra]); });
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

class TableReader {
 public:
  TableReader(std::string_view text, const std::string& file, const std::vector<TableColumn>& columns)
      : text_(text), file_(file), columns_(columns) {
    row_.file_ = &file;
  }

  void read(const std::function<void(const TableRow&)>& visit) {
    find_header();
    const int header_line = next_line_ - 1;
    bool has_rows = false;
    while (!text_.empty()) {
      if (!read_row()) continue;
      visit(row_);
      has_rows = true;
    }
    if (!has_rows) {
      throw InputError(SourceLocation{file_, header_line}, "the table has no rows under its header",
                       "add one; rows that begin with # are comments");
    }
  }

 private:
  // Looks for the columns among the row's cells, and returns the names of those that it lacks or repeats.
  std::vector<std::string> match_columns() {
    std::vector<std::string> missing;
    row_.positions_.assign(columns_.size(), TableRow::kAbsent);
    row_.names_.resize(columns_.size());
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      std::ptrdiff_t count = 0;
      for (const std::string& name : columns_[i].names) {
        const auto has_name = [&](const TableRow::Cell& cell) { return spelling_key(cell.text) == spelling_key(name); };
        row_.names_[i] = name;
        count = std::ranges::count_if(row_.cells_, has_name);
        if (count == 0) continue;
        row_.positions_[i] = std::ranges::find_if(row_.cells_, has_name) - row_.cells_.begin();
        break;
      }
      if (count > 1 || (count == 0 && !columns_[i].is_optional)) missing.push_back(columns_[i].names.front());
    }
    return missing;
  }

  // The header is the first line that names every required column. It also shows which separator the table uses.
  void find_header() {
    std::vector<std::string> needed;
    for (const TableColumn& column : columns_) {
      if (!column.is_optional) needed.push_back(column.names.front());
    }
    std::vector<std::string> fewest_missing = needed;
    while (!text_.empty() && next_line_ <= kMostTitleRows) {
      const std::string_view line = text_.substr(0, text_.find('\n'));
      text_.remove_prefix(std::min(line.size() + 1, text_.size()));
      ++next_line_;
      for (const char separator : {',', ';', '\t', '|'}) {
        std::string_view rest = line;
        if (!take_row(rest, separator, row_.cells_).is_closed) continue;
        const std::vector<std::string> missing = match_columns();
        if (missing.size() < fewest_missing.size()) fewest_missing = missing;
        if (!missing.empty()) continue;
        separator_ = separator;
        width_ = row_.cells_.size();
        row_.has_decimal_commas_ = separator != ',';
        return;
      }
    }
    throw InputError(SourceLocation{file_},
                     fewest_missing == needed ? "found no header row with known columns"
                                              : "the header lacks or repeats " + join(fewest_missing),
                     "it must name each of these columns once: " + join(needed));
  }

  bool is_blank_from(std::size_t first_cell) const {
    return std::ranges::all_of(std::span(row_.cells_).subspan(std::min(first_cell, row_.cells_.size())),
                               [](const TableRow::Cell& cell) { return trim(cell.text).empty(); });
  }

  // Returns false for a comment or a blank row.
  bool read_row() {
    row_.line_ = next_line_;
    const TakenRow taken = take_row(text_, separator_, row_.cells_);
    next_line_ += 1 + static_cast<int>(std::ranges::count(taken.text, '\n'));
    // A quoted text that starts with #, such as a prompt in Markdown, does not make its row a comment.
    const bool starts_with_text =
        taken.text.starts_with('"') && std::ranges::count(row_.positions_, 0) == 0 && !is_blank_from(1);
    const bool is_remark = !starts_with_text && is_comment(row_.cells_.front().text, row_.cells_.size());
    check_quotes(taken, is_remark);
    if (is_remark || is_blank_from(0)) return false;
    if (!is_blank_from(width_)) {
      throw InputError(SourceLocation{file_, row_.line_, row_.cells_[width_].column},
                       "this row has more cells than the header",
                       "write numbers without thousands separators, and with a decimal point");
    }
    return true;
  }

  void check_quotes(const TakenRow& taken, bool is_remark) const {
    const auto refuse = [&](std::size_t quote, const std::string& problem, std::string hint) {
      const std::vector<std::string_view> before = split(taken.text.substr(0, quote), '\n');
      const SourceLocation place{file_, row_.line_ + static_cast<int>(before.size()) - 1,
                                 static_cast<int>(before.back().size()) + 1};
      throw InputError(place, problem, std::move(hint));
    };
    if (!taken.is_closed) refuse(taken.last_quote, "a quote is never closed", kStrayQuoteHint);
    const bool has_lines = taken.joining_quote != std::string_view::npos;
    if (taken.loose_quote != std::string_view::npos && (has_lines || (!is_remark && row_.cells_.size() < width_)))
      refuse(taken.loose_quote, "this quote is closed in the middle of a later cell", kStrayQuoteHint);
    if (has_lines && joins_whole_rows(taken, is_remark)) {
      refuse(taken.joining_quote,
             fmt::format("this quote makes one row of lines {} to {}, which look like rows of their own", row_.line_,
                         next_line_ - 1),
             std::string(kStrayQuoteHint) + "; if the lines are one text, begin and end it with a line break");
    }
  }

  // Two stray quotes can make valid CSV. A real cell of several lines leaves a part of its row on the first line and
  // the rest on the last, whereas with stray quotes both lines are whole rows or comments. A text may end in a Markdown
  // heading, so a last line that starts with # counts as a comment only if a row stands above it.
  bool joins_whole_rows(const TakenRow& taken, bool is_remark) const {
    const std::size_t cells = is_remark ? width_ : std::min(width_, row_.cells_.size());
    std::vector<std::size_t> numbers;
    for (const std::size_t at : row_.positions_) {
      if (!is_remark && at < cells && looks_like_number(row_.cells_[at].text)) numbers.push_back(at);
    }
    const auto is_row = [&](std::string_view line) { return looks_like_row(line, separator_, cells, numbers); };
    const auto is_short_row = [&](std::string_view line) {
      return looks_like_row(line, separator_, numbers.empty() ? cells : std::ranges::max(numbers) + 1, numbers);
    };
    const std::vector<std::string_view> lines = split(taken.text, '\n');
    const bool ends_in_comment = trim(lines.back()).starts_with('#');
    return (is_remark || is_row(lines.front())) &&
           (is_row(lines.back()) || (ends_in_comment && std::any_of(lines.begin() + 1, lines.end() - 1, is_short_row)));
  }

  std::string_view text_;  // What is left to read.
  const std::string& file_;
  const std::vector<TableColumn>& columns_;
  TableRow row_;
  int next_line_ = 1;
  char separator_ = ',';
  std::size_t width_ = 0;  // The header's count of cells.
};

void read_table_with(std::string_view text, const std::string& file, const std::vector<TableColumn>& columns,
                     const std::function<void(const TableRow&)>& visit) {
  TableReader(text, file, columns).read(visit);
}

void read_table(std::string_view text, const std::string& file, const std::vector<std::string>& columns,
                const std::function<void(const TableRow&)>& visit) {
  std::vector<TableColumn> named;
  named.reserve(columns.size());
  for (const std::string& name : columns) named.push_back({{name}});
  read_table_with(text, file, named, visit);
}

}  // namespace podsim
