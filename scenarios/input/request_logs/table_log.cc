#include <fmt/format.h>

#include <cmath>

#include "engine/base/text.h"
#include "scenarios/input/request_logs/forms.h"

namespace podsim::request_logs {
namespace {

bool is_date(std::string_view text) { return text.size() >= 10 && text[4] == '-' && text[7] == '-'; }

// A spreadsheet saves a number of twelve or more digits as it shows it, such as 1.70016E+12.
bool is_rounded_by_spreadsheet(std::string_view text) {
  const std::size_t exponent = text.find("E+");
  return exponent <= std::string_view("1.70016").size() && to_integer(text.substr(exponent + 2)) >= 11;
}

std::optional<long double> time_in_row(const TableRow& row, LogBuilder& builder) {
  if (!row.has(0)) return std::nullopt;
  const std::string_view text = row.text(0);
  if (text.starts_with('#') || (text.find_first_of(":/") == std::string_view::npos && !is_date(text))) {
    const double number = row.seconds(0);
    if (is_rounded_by_spreadsheet(text)) {
      throw row.error(0, fmt::format("a spreadsheet has rounded the time {} to a few digits", in_quotes(text)),
                      "format the column of the original log as whole numbers, and save it again");
    }
    const bool has_unit = row.name(0) == "arrival_s" || std::isalpha(static_cast<unsigned char>(text.back())) != 0;
    const bool is_burstgpt = row.name(1) == "Request tokens" && number == std::floor(number);
    builder.serial_dates().see_number(row.line(), number, has_unit || is_burstgpt);
    return builder.seconds_of_number(number);
  }
  builder.serial_dates().see_date();
  try {
    return seconds_of_date(std::string(text));
  } catch (const InputError& problem) {
    throw row.error(
        0, fmt::format("{} is no number of seconds, nor a date with its year first and a time", in_quotes(text)),
        problem.hint());
  }
}

}  // namespace

void read_table_log(std::string_view text, const std::string& file, LogBuilder& builder) {
  const TableColumn output{kOutputColumn.names, !builder.has_answers()};
  read_table_with(text, file, {kTimeColumn, kInputColumn, output}, [&](const TableRow& row) {
    if (builder.is_full()) return;
    const auto time = time_in_row(row, builder);
    builder.add(row.line(), time, static_cast<int>(row.count(1, serving::kMostRequestTokens)),
                builder.has_answers() ? static_cast<int>(row.count(2, serving::kMostRequestTokens)) : 0);
  });
}

}  // namespace podsim::request_logs
