#include "scenarios/input/request_log.h"

#include <fmt/format.h>
#include <google/protobuf/util/time_util.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "engine/base/hash.h"
#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "models/serving/requests.h"
#include "scenarios/input/table.h"

namespace podsim {
namespace {

using LogJson = nlohmann::json;

constexpr int kMostLoggedTokens = 10'000'000;

// A spreadsheet's serial dates count days. These are the years 2000 to 2059.
constexpr double kFirstSerialDate = 36'526;
constexpr double kPastSerialDates = 58'441;

// Each log's own names for a request's time and lengths.
const TableColumn kTimeColumn{{"arrival_s", "timestamp", "arrived_at"}, true};
const TableColumn kInputColumn{
    {"input_tokens", "ContextTokens", "Request tokens", "num_prefill_tokens", "input_length"}};
const TableColumn kOutputColumn{
    {"output_tokens", "GeneratedTokens", "Response tokens", "num_decode_tokens", "output_length"}};

bool is_date(std::string_view text) { return text.size() >= 10 && text[4] == '-' && text[7] == '-'; }

// ISO 8601, with a blank or a T. Only differences count, so a time without a zone is read as UTC.
long double seconds_of_date(std::string text) {
  if (text.size() > 10) text[10] = 'T';
  if (text.find_first_of("Z+-", 10) == std::string::npos) text += 'Z';
  google::protobuf::Timestamp time;
  if (!google::protobuf::util::TimeUtil::FromString(text, &time))
    throw InputError("", "this is no date and time", "write it as in 2023-11-16 18:17:03.98");
  return static_cast<long double>(time.seconds()) + static_cast<long double>(time.nanos()) / 1e9L;
}

// Serial dates cannot be told from seconds, so a log that may hold them is refused.
class SerialDateCheck {
 public:
  void see_date() { has_dates_ = true; }

  // `is_usual` if the log's form says what such a number means.
  void see_number(int line, double number, bool is_usual) {
    if (number == 0) return;  // What a formula makes of an empty cell.
    const bool is_in_range = number >= kFirstSerialDate && number < kPastSerialDates;
    has_others_ = has_others_ || !is_in_range;
    if (is_in_range && !is_usual && !first_) first_ = {line, number};
  }

  void check(const std::string& file) const {
    if (!first_ || (has_others_ && !has_dates_)) return;
    throw InputError(
        SourceLocation{file, first_->first},
        fmt::format("the time {} looks like a spreadsheet's serial date, which counts days", first_->second),
        "format the column as yyyy-mm-dd hh:mm:ss.000 and save it again; if the times are seconds, name "
        "the column `arrival_s`");
  }

 private:
  std::optional<std::pair<int, double>> first_;  // With its line.
  bool has_dates_ = false;
  bool has_others_ = false;
};

// A spreadsheet saves a number of twelve or more digits as it shows it, such as 1.70016E+12.
bool is_rounded_by_spreadsheet(std::string_view text) {
  const std::size_t exponent = text.find("E+");
  return exponent <= std::string_view("1.70016").size() && to_integer(text.substr(exponent + 2)) >= 11;
}

// Gathers requests, whichever form they come in.
class LogBuilder {
 public:
  LogBuilder(const std::string& file, std::optional<int> wanted) : file_(file), wanted_(wanted) {}

  RequestLog& log() { return log_; }
  SerialDateCheck& serial_dates() { return serial_dates_; }
  bool is_full() const { return wanted_ && std::ssize(log_.entries) >= *wanted_; }
  InputError error(int line, const std::string& problem, std::string hint) const {
    return {SourceLocation{file_, line}, problem, std::move(hint)};
  }

  // A count from 1970 in a finer unit than seconds shows that by its size.
  long double seconds_of_number(double number, double per_second) {
    if (number < 1e11) return static_cast<long double>(number) / per_second;
    const double per_epoch_second = number < 1e14 ? 1e3 : number < 1e17 ? 1e6 : 1e9;
    if (per_epoch_second != per_second) epoch_unit_ = number < 1e14 ? "milli" : number < 1e17 ? "micro" : "nano";
    return static_cast<long double>(number) / per_epoch_second;
  }

  // Returns false for a request that failed.
  bool add(int line, const std::optional<long double>& time, int input_tokens, int output_tokens) {
    if (input_tokens == 0 || output_tokens == 0) {
      ++failed_;
      return false;
    }
    if (log_.entries.empty()) {
      log_.has_times = time.has_value();
      origin_ = time.value_or(0);
    }
    if (time.has_value() != log_.has_times)
      throw error(line, "some requests have a time, and others none", "give one for all, or for none");
    if (std::ssize(log_.entries) == kMostRequests) {
      throw error(line, fmt::format("the log passes the limit of {} requests", format_count(kMostRequests)),
                  "give `requests` to take only the first so many");
    }
    log_.entries.push_back({static_cast<double>(time.value_or(0) - origin_), input_tokens, output_tokens});
    return true;
  }

  RequestLog finish() {
    if (log_.entries.empty()) throw error(1, "the log has no requests that were answered", "add a row");
    serial_dates_.check(file_);
    const double earliest = std::ranges::min(log_.entries, {}, &RequestLog::Entry::seconds).seconds;
    for (RequestLog::Entry& entry : log_.entries) entry.seconds -= earliest;
    if (failed_ > 0) {
      log_.assumptions.push_back(fmt::format("{} failed request{} of the log, with no input or no output, {} left out",
                                             format_count(failed_), failed_ > 1 ? "s" : "",
                                             failed_ > 1 ? "are" : "is"));
    }
    if (epoch_unit_ != nullptr)
      log_.assumptions.push_back(fmt::format("the log's times are taken for {}seconds since 1970", epoch_unit_));
    if (wanted_ && !is_full())
      log_.assumptions.push_back(fmt::format("the log has only {} requests", format_count(std::ssize(log_.entries))));
    return std::move(log_);
  }

 private:
  const std::string& file_;
  std::optional<int> wanted_;
  RequestLog log_;
  SerialDateCheck serial_dates_;
  long double origin_ = 0;
  std::int64_t failed_ = 0;
  const char* epoch_unit_ = nullptr;
};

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
    return builder.seconds_of_number(number, 1);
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

void read_request_table(std::string_view text, const std::string& file, LogBuilder& builder) {
  read_table_with(text, file, {kTimeColumn, kInputColumn, kOutputColumn}, [&](const TableRow& row) {
    if (builder.is_full()) return;
    const auto time = time_in_row(row, builder);
    builder.add(row.line(), time, static_cast<int>(row.count(1, kMostLoggedTokens)),
                static_cast<int>(row.count(2, kMostLoggedTokens)));
  });
}

// One object of a JSON log, on its line.
class LoggedObject {
 public:
  LoggedObject(const LogJson& json, int line, const LogBuilder& builder)
      : json_(json), line_(line), builder_(builder) {}

  int line() const { return line_; }
  InputError error(const std::string& problem, std::string hint) const {
    return builder_.error(line_, problem, std::move(hint));
  }

  const LogJson* find(const std::string& key) const {
    return json_.contains(key) && !json_[key].is_null() ? &json_[key] : nullptr;
  }

  const LogJson* find_list(const std::string& key) const {
    const LogJson* list = find(key);
    if (list != nullptr && !list->is_array()) throw error(fmt::format("`{}` is no list", key), "write it in brackets");
    return list;
  }

  double number(const LogJson* value, const std::string& key, double most) const {
    if (value == nullptr)
      throw error(fmt::format("`{}` is missing", key), "see docs/serving.md for the forms of a log");
    if (value->is_number() && value->get<double>() >= 0 && value->get<double>() <= most) return value->get<double>();
    throw error(fmt::format("`{}` is no number, or is out of range", key), fmt::format("give 0 to {:.0f}", most));
  }

  int count(const LogJson* value, const std::string& key) const {
    const double given = number(value, key, kMostLoggedTokens);
    if (given != std::floor(given)) throw error(fmt::format("`{}` is no whole number", key), "give a count");
    return static_cast<int>(given);
  }

  int count(const TableColumn& column) const {
    const auto name = std::ranges::find_if(column.names, [&](const std::string& key) { return find(key) != nullptr; });
    return name == column.names.end() ? count(nullptr, column.names.back()) : count(find(*name), *name);
  }

 private:
  const LogJson& json_;
  int line_;
  const LogBuilder& builder_;
};

// Mooncake's `timestamp` is in milliseconds.
std::optional<long double> time_in_object(const LoggedObject& object, LogBuilder& builder) {
  for (const std::string& key : kTimeColumn.names) {
    const LogJson* value = object.find(key);
    if (value == nullptr) continue;
    if (!value->is_string()) {
      const double number = object.number(value, key, 1e19);
      const bool is_mooncake = key == "timestamp" && number == std::floor(number);
      builder.serial_dates().see_number(object.line(), number, key == "arrival_s" || is_mooncake);
      return builder.seconds_of_number(number, key == "timestamp" ? 1e3 : 1);
    }
    builder.serial_dates().see_date();
    try {
      return seconds_of_date(value->get<std::string>());
    } catch (const InputError& problem) {
      throw object.error(fmt::format("in `{}`, {}", key, problem.what()), problem.hint());
    }
  }
  return std::nullopt;
}

void read_request_object(const LoggedObject& object, LogBuilder& builder) {
  const int input_tokens = object.count(kInputColumn);
  if (!builder.add(object.line(), time_in_object(object, builder), input_tokens, object.count(kOutputColumn))) return;
  const LogJson* ids = object.find_list("hash_ids");
  if (ids == nullptr) return;
  if (std::ssize(*ids) > input_tokens / serving::kPrefixBlockTokens + 1) {
    throw object.error(fmt::format("{} `hash_ids` are too many for {} tokens", ids->size(), input_tokens),
                       fmt::format("give one for each block of {} tokens", serving::kPrefixBlockTokens));
  }
  RequestLog& log = builder.log();
  log.entries.back().first_prefix_id = log.prefix_ids.size();
  log.entries.back().prefix_ids = ids->size();
  for (const LogJson& id : *ids) {
    if (id.is_structured()) throw object.error("one of `hash_ids` is no number or text", "give a flat list");
    log.prefix_ids.push_back(mix_text(0, id.dump()));
  }
}

// Without --save-detailed, the results hold only totals.
void read_benchmark_totals(const LoggedObject& results, LogBuilder& builder) {
  const int completed = results.count(results.find("completed"), "completed");
  const auto mean = [&](const std::string& key) {
    const double total = results.number(results.find(key), key, 1.0 * completed * kMostLoggedTokens);
    return static_cast<int>(std::lround(total / std::max(1, completed)));
  };
  const int input_tokens = mean("total_input_tokens");
  const int output_tokens = mean("total_output_tokens");
  for (int i = 0; i < completed && !builder.is_full(); ++i) builder.add(1, std::nullopt, input_tokens, output_tokens);
  builder.log().assumptions.emplace_back(
      "the results list no requests, so each is given the mean lengths; run the benchmark with --save-detailed");
}

void read_benchmark(const LoggedObject& results, LogBuilder& builder) {
  RequestLog& log = builder.log();
  if (const LogJson* rate = results.find("request_rate"); rate != nullptr && rate->is_number() && *rate > 0)
    log.requests_per_s = rate->get<double>();
  if (const LogJson* clients = results.find("max_concurrency"))
    log.concurrency = std::max(1, results.count(clients, "max_concurrency"));
  if (!log.requests_per_s && !log.concurrency) log.concurrency = kMostRequests;  // All were sent at once.

  const LogJson* inputs = results.find_list("input_lens");
  if (inputs == nullptr) return read_benchmark_totals(results, builder);
  const auto item = [&](const std::string& key, std::size_t index) -> const LogJson* {
    const LogJson* list = results.find_list(key);
    if (list == nullptr) return nullptr;
    if (list->size() == inputs->size()) return &(*list)[index];
    throw results.error(fmt::format("`{}` and `input_lens` differ in length", key), "give one item for each request");
  };
  for (std::size_t i = 0; i < inputs->size() && !builder.is_full(); ++i) {
    // Under a limit of clients, the starts follow from how fast the measured server was.
    const LogJson* start = results.find("max_concurrency") == nullptr ? item("start_times", i) : nullptr;
    const LogJson* error = item("errors", i);
    const bool has_failed = error != nullptr && error->is_string() && !error->get_ref<const std::string&>().empty();
    builder.add(
        1, start != nullptr ? std::optional<long double>(results.number(start, "start_times", 1e11)) : std::nullopt,
        results.count(&(*inputs)[i], "input_lens"),
        has_failed ? 0 : results.count(item("output_lens", i), "output_lens"));
  }
}

LogJson parse_logged(std::string_view text, int line, const LogBuilder& builder) {
  try {
    return LogJson::parse(text);
  } catch (const LogJson::parse_error& error) {
    const std::string_view before = text.substr(0, error.byte - 1);
    line += static_cast<int>(std::count(before.begin(), before.end(), '\n'));
  } catch (const LogJson::out_of_range&) {
    throw builder.error(line, "a number is too large", "check the lengths and times");
  }
  throw builder.error(line, "this is no valid JSON", "give one object on each line, or one for the whole file");
}

void read_json_log(std::string_view text, LogBuilder& builder) {
  bool has_benchmark = false;
  const auto read = [&](const LogJson& json, int line) {
    const LoggedObject object(json, line, builder);
    if (has_benchmark) throw object.error("the file holds more than one benchmark's results", "keep one");
    has_benchmark = json.contains("input_lens") || json.contains("total_input_tokens");
    has_benchmark ? read_benchmark(object, builder) : read_request_object(object, builder);
  };
  const std::string_view first_line = trim(text).substr(0, trim(text).find('\n'));
  if (first_line.starts_with('{') && trim(first_line).ends_with('}')) {
    int line = 0;
    for (const std::string_view row : split(text, '\n')) {
      ++line;
      if (!trim(row).empty() && !builder.is_full()) read(parse_logged(row, line, builder), line);
    }
    return;
  }
  const LogJson whole = parse_logged(text, 1, builder);
  if (!whole.is_array()) return read(whole, 1);
  for (std::size_t i = 0; i < whole.size() && !builder.is_full(); ++i) read(whole[i], 1);
}

}  // namespace

RequestLog read_request_log(std::string_view text, const std::string& file, std::optional<int> wanted) {
  LogBuilder builder(file, wanted);
  if (trim(text).starts_with('{') || trim(text).starts_with('[')) {
    read_json_log(text, builder);
  } else {
    read_request_table(text, file, builder);
  }
  return builder.finish();
}

}  // namespace podsim
