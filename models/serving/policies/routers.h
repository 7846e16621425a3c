#pragma once

#include <functional>
#include <span>

#include "models/serving/replica.h"

// A router chooses one of the live replicas for a request. There is at least one.
namespace podsim::serving {

using RequestRouter = std::function<Replica&(std::span<Replica* const> replicas, const Request& request)>;

RequestRouter round_robin_router();
Replica& route_to_least_loaded(std::span<Replica* const> replicas, const Request& request);
Replica& route_by_prefix(std::span<Replica* const> replicas, const Request& request);

}  // namespace podsim::serving
