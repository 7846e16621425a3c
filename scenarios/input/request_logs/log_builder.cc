#include "scenarios/input/request_logs/log_builder.h"

#include <fmt/format.h>
#include <google/protobuf/util/time_util.h>

#include <algorithm>

#include "engine/base/quantity.h"

namespace podsim::request_logs {
namespace {

// A spreadsheet's serial dates count days. These are the years 2000 to 2059.
constexpr double kFirstSerialDate = 36'526;
constexpr double kPastSerialDates = 58'441;

}  // namespace

long double seconds_of_date(std::string text) {
  if (text.size() > 10) text[10] = 'T';
  if (text.find_first_of("Z+-", 10) == std::string::npos) text += 'Z';
  google::protobuf::Timestamp time;
  if (!google::protobuf::util::TimeUtil::FromString(text, &time))
    throw InputError("", "this is no date and time", "write it as in 2023-11-16 18:17:03.98");
  return static_cast<long double>(time.seconds()) + static_cast<long double>(time.nanos()) / 1e9L;
}

void SerialDateCheck::see_number(int line, double number, bool is_usual) {
  if (number == 0) return;  // What a formula makes of an empty cell.
  const bool is_in_range = number >= kFirstSerialDate && number < kPastSerialDates;
  has_others_ = has_others_ || !is_in_range;
  if (is_in_range && !is_usual && !first_) first_ = {line, number};
}

void SerialDateCheck::check(const std::string& file) const {
  if (!first_ || (has_others_ && !has_dates_)) return;
  throw InputError(SourceLocation{file, first_->first},
                   fmt::format("the time {} looks like a spreadsheet's serial date, which counts days", first_->second),
                   "format the column as yyyy-mm-dd hh:mm:ss.000 and save it again; if the times are seconds, name "
                   "the column `arrival_s`");
}

long double LogBuilder::seconds_of_number(double number) {
  if (number < 1e11) return number;
  epoch_unit_ = number < 1e14 ? "milli" : number < 1e17 ? "micro" : "nano";
  return static_cast<long double>(number) / (number < 1e14 ? 1e3 : number < 1e17 ? 1e6 : 1e9);
}

bool LogBuilder::add(int line, const std::optional<long double>& time, int input_tokens, int output_tokens) {
  if (input_tokens == 0 || (has_answers_ && output_tokens == 0)) {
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
  log_.entries.push_back(
      {static_cast<double>(time.value_or(0) - origin_), input_tokens, has_answers_ ? output_tokens : 0});
  return true;
}

RequestLog LogBuilder::finish() {
  if (log_.entries.empty())
    throw error(1, "the log has no requests that were answered",
                "add a row, or give `output_tokens: 0` for a server that only embeds");
  serial_dates_.check(file_);
  const double earliest = std::ranges::min(log_.entries, {}, &RequestLog::Entry::seconds).seconds;
  for (RequestLog::Entry& entry : log_.entries) entry.seconds -= earliest;
  if (failed_ > 0) {
    log_.assumptions.push_back(fmt::format("{} of the log, with no input or no output, {} left out",
                                           format_count(failed_, "failed request"), failed_ > 1 ? "are" : "is"));
  }
  if (epoch_unit_ != nullptr)
    log_.assumptions.push_back(fmt::format("the log's times are taken for {}seconds since 1970", epoch_unit_));
  if (wanted_ && !is_full())
    log_.assumptions.push_back(fmt::format("the log has only {} requests", format_count(std::ssize(log_.entries))));
  return std::move(log_);
}

}  // namespace podsim::request_logs
