#include "models/serving/target.h"

#include <algorithm>
#include <cmath>

namespace podsim::serving {
namespace {

constexpr int kHalvings = 12;
constexpr std::size_t kShortestLogToScale = 1000;
constexpr double kLeastRequests = 10'000;
constexpr double kMostOutputTokens = 5e7;

// A long log is tried as it is. Other traffic is repeated until it would fill every batch twice over, as long as that
// is not too much to simulate. A log's prefixes are left out of that, since each repeat would find them all cached.
Traffic sample_of(const ServingWorkload& workload, const Traffic& given, double slots) {
  if (given.has_logged_times && given.requests.size() >= kShortestLogToScale) return given;
  const double wanted = std::max(kLeastRequests, 2 * slots);
  Traffic sample;
  double tokens = 0;
  for (std::size_t i = 0; static_cast<double>(i) < wanted && tokens < kMostOutputTokens; ++i) {
    const Request& request = given.requests[i % given.requests.size()];
    sample.requests.push_back({{}, request.input_tokens, request.output_tokens});
    tokens += request.output_tokens;
  }
  if (const auto& prefix = workload.shared_prefix(); workload.has_shared_prefix())
    share_prefixes(sample, prefix.tokens(), prefix.groups(), workload.seed());
  return sample;
}

HighestRate rate_of(double requests_per_s, const std::vector<Request>& requests, const Record& record) {
  double inputs = 0;
  double outputs = 0;
  for (const Request& request : requests) {
    inputs += request.input_tokens;
    outputs += request.output_tokens;
  }
  const double seconds = static_cast<double>(requests.size()) / requests_per_s;
  const double prompt_share = record.prompt_seconds / record.work.seconds;
  return {requests_per_s, seconds * prompt_share / inputs, seconds * std::max(0.0, 1 - prompt_share) / outputs};
}

}  // namespace

std::optional<double> first_token_s(const Request& /*request*/, const RequestTimes& times) {
  return to_seconds(times.first_token - times.arrival);
}

std::optional<double> per_token_s(const Request& request, const RequestTimes& times) {
  if (request.output_tokens == 1) return std::nullopt;
  return to_seconds(times.last_token - times.first_token) / (request.output_tokens - 1);
}

std::optional<double> longest_gap_s(const Request& request, const RequestTimes& times) {
  return request.output_tokens == 1 ? std::nullopt : std::optional(to_seconds(times.longest_gap));
}

TargetTally::TargetTally(const ServingWorkload::Target& target, const std::vector<Request>& requests) {
  const auto add_bound = [&](const char* field, decltype(&first_token_s) measure, double seconds) {
    const auto has_one = [&](const Request& request) { return measure(request, {}).has_value(); };
    bounds_.push_back({field, measure, seconds, static_cast<int>(std::ranges::count_if(requests, has_one) / 100)});
  };
  if (target.has_first_token()) add_bound("first_token", first_token_s, target.first_token());
  if (target.has_per_token()) add_bound("per_token", per_token_s, target.per_token());
  if (target.has_token_gap()) add_bound("token_gap", longest_gap_s, target.token_gap());
}

bool TargetTally::add(const Request& request, const RequestTimes& times) {
  bool holds = true;
  for (Bound& bound : bounds_) {
    if (bound.measure(request, times).value_or(0) > bound.seconds) --bound.misses_left;
    holds = holds && bound.misses_left >= 0;
  }
  return holds;
}

std::vector<std::string> TargetTally::missed_fields() const {
  std::vector<std::string> fields;
  for (const Bound& bound : bounds_) {
    if (bound.misses_left < 0) fields.emplace_back(bound.field);
  }
  return fields;
}

HighestRate find_highest_rate(const ServingWorkload& workload, const Limits& limits, StepCosts& costs,
                              const Traffic& traffic, const std::function<void(double)>& progress) {
  const ReplicaLayout& layout = costs.site().layout;
  const Traffic sample =
      sample_of(workload, traffic, static_cast<double>(limits.batch) * layout.rows() * layout.ranks());
  const auto count = static_cast<int>(sample.requests.size());
  int round = 0;
  Listeners listeners;
  if (progress) listeners.progress = [&](double share) { progress((round + share) / (kHalvings + 1)); };
  const auto attempt = [&](const Traffic& tried, std::optional<int> clients) -> std::optional<Record> {
    try {
      return run_cluster(workload, limits, costs, tried.requests, clients, listeners);
    } catch (const StuckError&) {
      return std::nullopt;  // A fault that comes after the run's own end can still stop a longer one.
    }
  };

  HighestRate best;
  const std::optional<Record> saturated = attempt(sample, count);
  double too_high = saturated ? count / to_seconds(saturated->time) : 0;
  const double slowest = 2.0 * count / to_seconds(kTimeLimit);
  for (round = 1; round <= kHalvings && (best.requests_per_s + too_high) / 2 > slowest; ++round) {
    const double rate = (best.requests_per_s + too_high) / 2;
    Traffic tried = sample;
    set_rate(tried, rate, workload.seed());
    TargetTally tally(workload.target(), tried.requests);
    listeners.goes_on = [&](const Request& request, const RequestTimes& times) { return tally.add(request, times); };
    if (const std::optional<Record> record = attempt(tried, std::nullopt)) {
      best = rate_of(rate, tried.requests, *record);
    } else {
      too_high = rate;
    }
  }
  return best;
}

}  // namespace podsim::serving
