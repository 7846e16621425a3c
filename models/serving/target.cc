#include "models/serving/target.h"

#include <algorithm>
#include <cmath>

namespace podsim::serving {
namespace {

constexpr int kHalvings = 12;

// Conversations that all begin at once evict each other's caches, and so are served more slowly than a steady stream.
constexpr double kMostGainFromCaches = 16;
constexpr std::size_t kShortestLogToScale = 1000;
constexpr double kLeastRequests = 10'000;
constexpr double kMostRequestsToTry = 1e7;
constexpr double kMostOutputTokens = 5e7;

// A long log, or one of conversations, is tried as it is. Other traffic is drawn or repeated until it would fill every
// batch twice over, as long as that is not too much to simulate. A log's prefixes are left out of that, since each
// repeat would find them all cached.
Traffic sample_of(const ServingWorkload& workload, const Traffic& given, double slots) {
  const bool has_turns = given.openings() < std::ssize(given.requests);
  if (workload.has_path() && (has_turns || (given.has_logged_times && given.requests.size() >= kShortestLogToScale)))
    return given;
  double tokens = 0;
  for (const Request& request : given.requests) tokens += request.output_tokens;
  const double wanted = std::max(kLeastRequests, 2 * slots * std::max(1, workload.conversation().turns()));
  const double most = kMostOutputTokens / tokens * static_cast<double>(given.requests.size());
  const auto count = static_cast<int>(std::ceil(std::min({wanted, most, kMostRequestsToTry})));
  Traffic sample = workload.has_path() ? Traffic() : draw_requests(workload, count);
  for (std::size_t i = 0; std::ssize(sample.requests) < count; ++i) {
    const Request& request = given.requests[i % given.requests.size()];
    sample.requests.push_back({{}, request.input_tokens, request.output_tokens});
  }
  share_prefixes(workload, sample);
  return sample;
}

HighestRate rate_of(double requests_per_s, const Traffic& traffic, const Record& record) {
  double inputs = 0;
  double outputs = 0;
  for (const Request& request : traffic.requests) {
    inputs += request.input_tokens;
    outputs += request.output_tokens;
  }
  const double seconds = traffic.openings() / requests_per_s;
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

int misses_allowed(const ServingWorkload::Target& target, std::int64_t requests) {
  constexpr double kRounding = 1e-6;
  return static_cast<int>(static_cast<double>(requests) * (100 - target.percentile()) / 100 + kRounding);
}

TargetTally::TargetTally(const ServingWorkload::Target& target, const std::vector<Request>& requests) {
  const auto add_bound = [&](const char* field, decltype(&first_token_s) measure, double seconds) {
    const auto has_one = [&](const Request& request) { return measure(request, {}).has_value(); };
    bounds_.push_back({field, measure, seconds, misses_allowed(target, std::ranges::count_if(requests, has_one))});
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
  const int count = sample.openings();
  int round = 0;
  Listeners listeners;
  if (progress) listeners.progress = [&](double share) { progress((round + share) / (kHalvings + 1)); };
  const auto attempt = [&](const Traffic& tried) -> std::optional<Record> {
    try {
      return run_cluster(workload, limits, costs, tried.requests, std::nullopt, listeners);
    } catch (const StuckError&) {
      return std::nullopt;  // A fault that comes after the run's own end can still stop a longer one.
    }
  };

  HighestRate best;
  Traffic at_once = sample;
  for (Request& request : at_once.requests) request.arrival = {};
  const std::optional<Record> saturated = attempt(at_once);
  double too_high = saturated ? count / to_seconds(saturated->time) : 0;
  if (count < std::ssize(sample.requests)) too_high *= kMostGainFromCaches;
  ServingWorkload steady = workload;
  steady.clear_ramp();
  const double slowest = 2.0 * count / to_seconds(kTimeLimit);
  for (round = 1; round <= kHalvings && (best.requests_per_s + too_high) / 2 > slowest; ++round) {
    const double rate = (best.requests_per_s + too_high) / 2;
    Traffic tried = sample;
    steady.set_requests_per_s(rate);
    set_arrivals(steady, tried);
    TargetTally tally(workload.target(), tried.requests);
    listeners.goes_on = [&](const Request& request, const RequestTimes& times) { return tally.add(request, times); };
    if (const std::optional<Record> record = attempt(tried)) {
      best = rate_of(rate, tried, *record);
    } else {
      too_high = rate;
    }
  }
  return best;
}

}  // namespace podsim::serving
