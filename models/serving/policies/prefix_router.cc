// The replica that has the fewest prompt tokens to compute, once the request's cached prefix is taken off. One that is
// much busier than the least loaded is passed over, or a prefix that all share would draw all requests to it.
#include <utility>

#include "models/serving/policies/routers.h"

namespace podsim::serving {

Replica& route_by_prefix(std::span<Replica* const> replicas, const Request& request) {
  constexpr double kMostImbalance = 1.5;
  constexpr int kSlack = 8;
  const auto cost_on = [&](Replica& replica) {
    return std::pair(replica.rank_for(request).backlog_with(request), replica.requests());
  };
  Replica* best = &route_to_least_loaded(replicas, request);
  auto least = cost_on(*best);
  const double most_requests = kMostImbalance * best->requests() + kSlack;
  for (Replica* replica : replicas) {
    if (replica->requests() > most_requests) continue;
    if (const auto cost = cost_on(*replica); cost < least) {
      best = replica;
      least = cost;
    }
  }
  return *best;
}

}  // namespace podsim::serving
