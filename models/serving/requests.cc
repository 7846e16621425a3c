#include "models/serving/requests.h"

#include <algorithm>

#include "engine/base/random.h"

namespace podsim::serving {
namespace {

enum Stream : std::uint8_t { kArrivals, kLengths, kPrefixes };

}  // namespace

Traffic draw_requests(int count, int input_tokens, int output_tokens, double spread, std::int64_t seed) {
  Random lengths(seed, kLengths);
  const auto length = [&](int mean) {
    return std::max(1, static_cast<int>(std::lround(mean * (1 + spread * lengths.uniform(-1, 1)))));
  };
  Traffic traffic{std::vector<Request>(count)};
  for (Request& request : traffic.requests) request = {{}, length(input_tokens), length(output_tokens)};
  return traffic;
}

void share_prefixes(Traffic& traffic, int tokens, int groups, std::int64_t seed) {
  Random draws(seed, kPrefixes);
  auto ids = std::make_shared<std::vector<std::uint64_t>>(traffic.requests.size());
  for (std::size_t i = 0; i < ids->size(); ++i) {
    Request& request = traffic.requests[i];
    (*ids)[i] = draws.below(groups);
    request.prefix_tokens = std::min(tokens, request.input_tokens);
    request.prefix_ids = std::span(*ids).subspan(i, 1);
  }
  traffic.prefix_ids = std::move(ids);
}

void set_rate(Traffic& traffic, double requests_per_s, std::int64_t seed) {
  std::vector<Request>& requests = traffic.requests;
  if (traffic.has_logged_times) {
    const double stretch =
        static_cast<double>(requests.size() - 1) / requests_per_s / to_seconds(requests.back().arrival);
    for (Request& request : requests) request.arrival = to_duration(to_seconds(request.arrival) * stretch);
    return;
  }
  Random gaps(seed, kArrivals);
  double time = 0;
  for (Request& request : requests) {
    request.arrival = to_duration(time);
    time += gaps.exponential(1 / requests_per_s);
  }
}

}  // namespace podsim::serving
