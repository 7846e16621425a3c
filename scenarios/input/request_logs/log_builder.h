#pragma once

#include <optional>
#include <string>
#include <utility>

#include "scenarios/input/request_logs/request_log.h"
#include "scenarios/input/table.h"

namespace podsim::request_logs {

// Each log's own names for a request's time and lengths.
inline const TableColumn kTimeColumn{{"arrival_s", "timestamp", "arrived_at"}, true};
inline const TableColumn kInputColumn{
    {"input_tokens", "ContextTokens", "Request tokens", "num_prefill_tokens", "input_length"}};
inline const TableColumn kOutputColumn{
    {"output_tokens", "GeneratedTokens", "Response tokens", "num_decode_tokens", "output_length"}};

// ISO 8601, with a blank or a T. Only differences count, so a time without a zone is read as UTC.
long double seconds_of_date(std::string text);

// Serial dates cannot be told from seconds, so a log that may hold them is refused.
class SerialDateCheck {
 public:
  void see_date() { has_dates_ = true; }

  // `is_usual` if the log's form says what such a number means.
  void see_number(int line, double number, bool is_usual);

  void check(const std::string& file) const;

 private:
  std::optional<std::pair<int, double>> first_;  // With its line.
  bool has_dates_ = false;
  bool has_others_ = false;
};

// Gathers requests, whichever form they come in.
class LogBuilder {
 public:
  LogBuilder(const std::string& file, std::optional<int> wanted, bool has_answers)
      : file_(file), wanted_(wanted), has_answers_(has_answers) {}

  bool has_answers() const { return has_answers_; }
  RequestLog& log() { return log_; }
  SerialDateCheck& serial_dates() { return serial_dates_; }
  bool is_full() const { return wanted_ && std::ssize(log_.entries) >= *wanted_; }
  InputError error(int line, const std::string& problem, std::string hint) const {
    return {SourceLocation{file_, line}, problem, std::move(hint)};
  }

  // A Unix time in milli-, micro- or nanoseconds is recognised by its magnitude.
  long double seconds_of_number(double number);

  // Returns false for a request that failed.
  bool add(int line, const std::optional<long double>& time, int input_tokens, int output_tokens);

  RequestLog finish();

 private:
  const std::string& file_;
  std::optional<int> wanted_;
  bool has_answers_;
  RequestLog log_;
  SerialDateCheck serial_dates_;
  long double origin_ = 0;
  std::int64_t failed_ = 0;
  const char* epoch_unit_ = nullptr;
};

}  // namespace podsim::request_logs
