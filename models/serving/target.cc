#include "models/serving/target.h"

#include <algorithm>
#include <cmath>

namespace podsim::serving {
namespace {

constexpr int kHalvings = 12;
constexpr double kCloseEnough = 1.004;
constexpr int kMostDoublings = 5;
constexpr std::size_t kShortestLogToScale = 1000;
constexpr double kLeastRequests = 10'000;
constexpr double kMostRequestsToTry = 2e6;
constexpr double kMostOutputTokens = 5e7;

// Conversations must keep opening for this many times their pauses, or a server never sees its steady load.
constexpr double kLifetimes = 3;

// The traffic that a rate is tried with. A long log is tried as it is. Other traffic is drawn or repeated until it
// would fill every batch twice over and reach a steady state, as long as that is not too much to simulate.
class Samples {
 public:
  Samples(const ServingWorkload& workload, const Traffic& given, double slots) : workload_(workload), given_(given) {
    workload_.clear_ramp();
    const auto requests = static_cast<double>(given.requests.size());
    double tokens = 0;
    for (const Request& request : given.requests) {
      tokens += std::max(1, request.output_tokens);
      pauses_ += to_seconds(request.pause.value_or(Duration())) / given.first_turns();
    }
    turns_ = requests / given.first_turns();
    least_ = std::max(kLeastRequests, 2 * slots * turns_);
    most_ = std::min(kMostRequestsToTry, kMostOutputTokens / tokens * requests);
  }

  bool has_turns() const { return turns_ > 1; }
  double highest_steady_rate() const { return pauses_ > 0 ? most_ / turns_ / pauses_ / kLifetimes : HUGE_VAL; }

  Traffic without_waits() const {
    Traffic sample = sample_for(0);
    for (Request& request : sample.requests) {
      request.arrival = {};
      if (request.pause) request.pause = Duration();
    }
    return sample;
  }

  Traffic at_rate(double rate) {
    Traffic sample = sample_for(rate);
    workload_.set_requests_per_s(rate);
    set_arrivals(workload_, sample);
    return sample;
  }

 private:
  Traffic sample_for(double rate) const {
    if (given_.has_logged_times && given_.requests.size() >= kShortestLogToScale) return given_;
    const double wanted = std::max(least_, kLifetimes * rate * pauses_ * turns_);
    const auto count = static_cast<int>(std::ceil(std::min(wanted, most_)));
    Traffic sample = workload_.has_path() ? Traffic{.prefix_ids = given_.prefix_ids}
                                          : draw_requests(workload_, count, given_.image_tokens);
    for (std::size_t i = 0; std::ssize(sample.requests) < count; ++i) {
      Request& request = sample.requests.emplace_back(given_.requests[i % given_.requests.size()]);
      if (!workload_.has_shared_prefix()) request.copy = static_cast<int>(i / given_.requests.size());
    }
    share_prefixes(workload_, sample);
    return sample;
  }

  ServingWorkload workload_;
  const Traffic& given_;
  double pauses_ = 0;  // The seconds that the mean conversation pauses for, in all.
  double turns_;
  double least_;  // These two count requests.
  double most_;
};

HighestRate rate_of(double requests_per_s, const Traffic& traffic, const Record& record) {
  double inputs = 0;
  double outputs = 0;
  for (const Request& request : traffic.requests) {
    inputs += request.input_tokens;
    outputs += request.output_tokens;
  }
  const double seconds = traffic.first_turns() / requests_per_s;
  const double prompt_share = outputs > 0 ? record.prompt_seconds / record.work.seconds : 1;
  return {requests_per_s, seconds * prompt_share / inputs,
          seconds * std::max(0.0, 1 - prompt_share) / std::max(1.0, outputs)};
}

}  // namespace

std::optional<double> first_token_s(const Request& /*request*/, const RequestRecord& times) {
  return to_seconds(times.first_token - times.arrival);
}

std::optional<double> per_token_s(const Request& request, const RequestRecord& times) {
  if (request.output_tokens <= 1) return std::nullopt;
  return to_seconds(times.last_token - times.first_token) / (request.output_tokens - 1);
}

std::optional<double> longest_gap_s(const Request& request, const RequestRecord& times) {
  return request.output_tokens <= 1 ? std::nullopt : std::optional(to_seconds(times.longest_gap));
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

bool TargetTally::add(const Request& request, const RequestRecord& times) {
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
  Samples samples(workload, traffic, static_cast<double>(limits.batch) * layout.rows() * layout.ranks());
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

  const Traffic at_once = samples.without_waits();
  const std::optional<Record> saturated = attempt(at_once);
  if (!saturated) return {};
  HighestRate best;
  const auto holds_at = [&](double rate) {
    const Traffic tried = samples.at_rate(rate);
    TargetTally tally(workload.target(), tried.requests);
    listeners.goes_on = [&](const Request& request, const RequestRecord& times) { return tally.add(request, times); };
    const std::optional<Record> record = attempt(tried);
    if (record) best = rate_of(rate, tried, *record);
    return record.has_value();
  };

  // Conversations that all open at once evict each other's caches, so a steady stream of them may be served faster.
  double too_high = at_once.first_turns() / to_seconds(saturated->time);
  for (int doublings = 0; samples.has_turns(); ++doublings) {
    too_high = std::min(too_high, samples.highest_steady_rate());
    if (!holds_at(too_high)) break;
    best.is_lower_bound = too_high == samples.highest_steady_rate() || doublings == kMostDoublings;
    if (best.is_lower_bound) return best;
    too_high *= 2;
  }
  const double slowest = 2.0 * at_once.first_turns() / to_seconds(kTimeLimit);
  for (round = 1; round <= kHalvings && (best.requests_per_s + too_high) / 2 > slowest; ++round) {
    if (const double rate = (best.requests_per_s + too_high) / 2; !holds_at(rate)) too_high = rate;
    if (too_high < kCloseEnough * best.requests_per_s) break;
  }
  return best;
}

}  // namespace podsim::serving
