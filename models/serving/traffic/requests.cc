#include "models/serving/traffic/requests.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/base/errors.h"
#include "engine/base/hash.h"
#include "engine/base/quantity.h"
#include "engine/base/random.h"

namespace podsim::serving {
namespace {

enum Stream : std::uint8_t { kArrivals, kLengths, kPrefixes };

int draw_length(const ServingWorkload& workload, int mean, Random& draws) {
  if (mean == 0) return 0;
  const double spread = workload.length_spread();
  const double variance = std::log1p(spread * spread);  // Of the logarithm.
  const double factor = workload.length_distribution() == ServingWorkload::LOGNORMAL
                            ? std::exp(std::sqrt(variance) * draws.normal() - variance / 2)
                            : 1 + spread * draws.uniform(-1, 1);
  return static_cast<int>(std::clamp<double>(std::round(mean * factor), 1, 2.0 * kMostRequestTokens));
}

// With a mean of 1. Marsaglia and Tsang, "A simple method for generating gamma variables", 2000.
double draw_gamma(double shape, Random& draws) {
  if (shape == 1) return draws.exponential(1);
  const double boost = shape < 1 ? std::pow(draws.uniform(), 1 / shape) : 1;
  const double d = (shape < 1 ? shape + 1 : shape) - 1.0 / 3;
  while (true) {
    const double x = draws.normal();
    const double v = std::pow(1 + x / std::sqrt(9 * d), 3);
    if (v > 0 && std::log(draws.uniform()) < x * x / 2 + d * (1 - v + std::log(v))) return boost * d * v / shape;
  }
}

double rate_at(const ServingWorkload& workload, double progress) {
  const double last = workload.requests_per_s();
  if (!workload.has_ramp()) return last;
  const double first = workload.ramp().from();
  return workload.ramp().shape() == ServingWorkload::Ramp::LINEAR ? std::lerp(first, last, progress)
                                                                  : first * std::pow(last / first, progress);
}

}  // namespace

PrefixBlock Request::block_of(int token) const {
  if (token >= prefix_tokens) {
    const int begin = token - (token - prefix_tokens) % kPrefixBlockTokens;
    return {mix(mix(1, conversation), begin), begin, begin + kPrefixBlockTokens};
  }
  const int index = token / block_tokens;
  const int begin = index * block_tokens;
  return {mix(mix(2 * copy, prefix_ids[std::min<std::size_t>(index, prefix_ids.size() - 1)]), begin), begin,
          std::min(begin + block_tokens, prefix_tokens)};
}

int Traffic::longest_request() const {
  int longest = 0;
  for (const Request& request : requests) longest = std::max(longest, request.input_tokens + request.output_tokens);
  return longest;
}

int Traffic::first_turns() const {
  return static_cast<int>(std::ranges::count_if(requests, [](const Request& request) { return !request.pause; }));
}

void check_spread(const ServingWorkload& workload) {
  const bool is_uniform = workload.length_distribution() == ServingWorkload::UNIFORM;
  if (is_uniform && workload.length_spread() > 1) {
    throw InputError("length_spread", "uniform lengths cannot lie further from their mean than it is from 0",
                     "give 1 or less, or `length_distribution: lognormal`");
  }
  if (!is_uniform && !workload.has_length_spread())
    throw InputError("length_distribution", "`length_spread` is missing",
                     "give the deviation over the mean, such as 1");
}

Traffic draw_requests(const ServingWorkload& workload, int count, int image_tokens) {
  Random lengths(workload.seed(), kLengths);
  const int turns = std::max(1, workload.conversation().turns());
  const Duration pause = within("conversation.pause", [&] { return to_duration(workload.conversation().pause()); });
  const int prefix =
      workload.shared_prefix().tokens() < workload.input_tokens() ? workload.shared_prefix().tokens() : 0;
  Traffic traffic{.requests = std::vector<Request>(count), .image_tokens = image_tokens};
  if (workload.length_distribution() == ServingWorkload::UNIFORM && turns == 1) {
    const auto most = [&](int mean) { return static_cast<int>(std::ceil(mean * (1 + workload.length_spread()))); };
    const int cut = workload.has_max_output_tokens() ? workload.max_output_tokens() : INT32_MAX;
    traffic.longest_possible = prefix + image_tokens + most(workload.input_tokens() - prefix - image_tokens) +
                               std::min(cut, most(workload.output_tokens()));
  }
  for (int i = 0; i < count; ++i) {
    Request& request = traffic.requests[i];
    const int fixed = (i % turns == 0 ? prefix : 0) + image_tokens;
    request.input_tokens = fixed + draw_length(workload, workload.input_tokens() - fixed, lengths);
    request.output_tokens = draw_length(workload, workload.output_tokens(), lengths);
    if (workload.has_max_output_tokens())
      request.output_tokens = std::min(request.output_tokens, workload.max_output_tokens());
    if (workload.has_conversation()) request.conversation = i / turns + 1;
    if (i % turns == 0) continue;
    request.pause = pause;
    request.input_tokens += traffic.requests[i - 1].input_tokens + traffic.requests[i - 1].output_tokens;
    if (request.input_tokens <= kMostRequestTokens) continue;
    throw InputError(
        "conversation.turns",
        fmt::format("turn {} passes the limit of {} tokens", i % turns + 1, format_count(kMostRequestTokens)),
        "give fewer turns, or shorter ones");
  }
  return traffic;
}

void share_prefixes(const ServingWorkload& workload, Traffic& traffic) {
  if (!workload.has_shared_prefix()) return;
  Random draws(workload.seed(), kPrefixes);
  auto ids = std::make_shared<std::vector<std::uint64_t>>(traffic.requests.size());
  std::size_t opening = 0;
  for (std::size_t i = 0; i < ids->size(); ++i) {
    Request& request = traffic.requests[i];
    if (!request.pause) (*ids)[opening = i] = draws.below(workload.shared_prefix().groups());
    request.prefix_tokens = std::min(workload.shared_prefix().tokens(), traffic.requests[opening].input_tokens);
    request.prefix_ids = std::span(*ids).subspan(opening, 1);
  }
  traffic.prefix_ids = std::move(ids);
}

void set_arrivals(const ServingWorkload& workload, Traffic& traffic) {
  std::vector<Request>& requests = traffic.requests;
  if (traffic.has_logged_times) {
    const double stretch =
        (traffic.first_turns() - 1) / workload.requests_per_s() / to_seconds(requests.back().arrival);
    for (Request& request : requests) request.arrival = to_duration(to_seconds(request.arrival) * stretch);
    return;
  }
  Random gaps(workload.seed(), kArrivals);
  double time = 0;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    if (i > 0 && !requests[i].pause) {
      const double progress = static_cast<double>(i) / static_cast<double>(requests.size() - 1);
      time += draw_gamma(workload.has_burstiness() ? workload.burstiness() : 1, gaps) / rate_at(workload, progress);
    }
    requests[i].arrival = to_duration(time);
  }
}

}  // namespace podsim::serving
