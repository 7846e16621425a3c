#include "models/serving/serve.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "engine/base/quantity.h"
#include "engine/base/random.h"

namespace podsim {
namespace {

constexpr int kUsualRequests = 1000;
constexpr std::size_t kRequestsInSearch = 10'000;

void draw_arrivals(std::vector<Request>& requests, double rate, std::int64_t seed) {
  Random gaps(seed, 0);
  double time = 0;
  for (Request& request : requests) {
    request.arrival = to_duration(time);
    time += gaps.exponential(1 / rate);
  }
}

ServingSummary::Latency latency_of(std::vector<double> seconds) {
  if (seconds.empty()) seconds = {0};
  std::sort(seconds.begin(), seconds.end());
  const auto count = static_cast<double>(seconds.size());
  const auto percentile = [&](double share) { return seconds[static_cast<std::size_t>(std::ceil(share * count)) - 1]; };
  ServingSummary::Latency latency;
  latency.set_median_s(percentile(0.5));
  latency.set_p99_s(percentile(0.99));
  latency.set_mean_s(std::accumulate(seconds.begin(), seconds.end(), 0.0) / count);
  return latency;
}

ServingOutcome serve_once(const ServingWorkload& workload, std::vector<Request> requests, ReplicaLimits limits,
                          int clients, StepCosts& costs) {
  ServingOutcome outcome{.requests = std::move(requests)};
  const int replicas = clients > 0 ? std::min(clients, costs.replicas()) : costs.replicas();
  std::vector<std::vector<Request*>> shares(replicas);
  for (int i = 0; i < std::ssize(outcome.requests); ++i)
    shares[(clients > 0 ? i % clients : i) % replicas].push_back(&outcome.requests[i]);
  for (int replica = 0; replica < replicas; ++replica) {
    limits.clients = clients / replicas + (replica < clients % replicas ? 1 : 0);
    serve_on_replica(shares[replica], limits, costs, outcome.totals);
  }

  std::vector<double> to_first;
  std::vector<double> per_token;
  for (const Request& request : outcome.requests) {
    outcome.time = std::max(outcome.time, request.last_token);
    to_first.push_back(to_seconds(request.first_token - request.arrival));
    if (request.output_tokens > 1)
      per_token.push_back(to_seconds(request.last_token - request.first_token) / (request.output_tokens - 1));
  }
  ServingSummary& summary = outcome.summary;
  summary.set_requests(static_cast<int>(outcome.requests.size()));
  summary.set_replicas(costs.replicas());
  summary.set_requests_per_s(summary.requests() / to_seconds(outcome.time));
  *summary.mutable_first_token() = latency_of(std::move(to_first));
  *summary.mutable_per_token() = latency_of(std::move(per_token));
  summary.set_mean_batch(outcome.totals.decoded_tokens / std::max(1.0, outcome.totals.decode_steps));
  if (const ServingWorkload::Target& target = workload.target(); workload.has_target()) {
    summary.set_meets_target((!target.has_first_token() || summary.first_token().p99_s() <= target.first_token()) &&
                             (!target.has_per_token() || summary.per_token().p99_s() <= target.per_token()));
  }
  return outcome;
}

// Bisects below the rate that the replicas reach when requests never run out. Above that, queues grow without end.
double highest_rate(const ServingWorkload& workload, const std::vector<Request>& given, const ReplicaLimits& limits,
                    StepCosts& costs) {
  constexpr int kHalvings = 12;
  std::vector<Request> sample(kRequestsInSearch);
  for (std::size_t i = 0; i < sample.size(); ++i)
    sample[i] = {{}, given[i % given.size()].input_tokens, given[i % given.size()].output_tokens};
  double low = 0;
  double high = serve_once(workload, sample, limits, 0, costs).summary.requests_per_s();
  const double slowest = 2.0 * kRequestsInSearch / to_seconds(kTimeLimit);
  for (int round = 0; round < kHalvings && (low + high) / 2 > slowest; ++round) {
    const double rate = (low + high) / 2;
    draw_arrivals(sample, rate, workload.seed());
    (serve_once(workload, sample, limits, 0, costs).summary.meets_target() ? low : high) = rate;
  }
  return low;
}

}  // namespace

std::vector<Request> draw_requests(ServingWorkload& workload) {
  if (!workload.has_input_tokens() || !workload.has_output_tokens()) {
    throw InputError("", "the requests have no lengths", "give `input_tokens` and `output_tokens`");
  }
  if (!workload.has_requests()) workload.set_requests(kUsualRequests);
  Random lengths(workload.seed(), 1);
  const auto length = [&](int mean) {
    return std::max(1, static_cast<int>(std::lround(mean * (1 + workload.length_spread() * lengths.uniform(-1, 1)))));
  };
  std::vector<Request> requests(workload.requests());
  for (Request& request : requests) request = {{}, length(workload.input_tokens()), length(workload.output_tokens())};
  if (workload.has_requests_per_s())
    within("requests_per_s", [&] { draw_arrivals(requests, workload.requests_per_s(), workload.seed()); });
  return requests;
}

ServingOutcome serve(const ServingWorkload& workload, std::vector<Request> requests, StepCosts& costs,
                     double hbm_capacity, Warnings& warnings) {
  std::stable_sort(requests.begin(), requests.end(),
                   [](const Request& a, const Request& b) { return a.arrival < b.arrival; });
  int longest_input = workload.max_prefill_tokens();
  int longest = 0;
  for (const Request& request : requests) {
    longest_input = std::max(longest_input, request.input_tokens);
    longest = std::max(longest, request.input_tokens + request.output_tokens);
  }
  const double weights = costs.weight_bytes();
  const double working = costs.working_bytes(longest_input);
  const ReplicaLimits limits{
      workload.max_batch(), workload.max_prefill_tokens(),
      workload.has_kv_capacity() ? static_cast<double>(workload.kv_capacity()) : hbm_capacity - weights - working};
  if (costs.cache_bytes(longest) > limits.cache_bytes) {
    warnings.add(
        fmt::format("a request of {} tokens needs {} of cache on a device, more than there is room for; such requests "
                    "run one at a time",
                    longest, format_bytes(costs.cache_bytes(longest))));
  }
  const double highest = workload.has_target() ? highest_rate(workload, requests, limits, costs) : 0;
  ServingOutcome outcome = serve_once(workload, std::move(requests), limits, workload.concurrency(), costs);
  if (workload.has_target()) outcome.summary.set_max_requests_per_s(highest);
  outcome.weight_bytes = weights;
  outcome.working_bytes = working;
  return outcome;
}

}  // namespace podsim
