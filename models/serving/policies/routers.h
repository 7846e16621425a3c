#pragma once

#include <functional>
#include <span>

#include "models/serving/replica.h"

// A router chooses one of the live replicas for a request. There is at least one.
namespace podsim::serving {

using RequestRouter = std::function<Replica&(std::span<Replica* const> replicas, const Sequence& sequence)>;

RequestRouter round_robin_router();
Replica& route_to_least_loaded(std::span<Replica* const> replicas, const Sequence& sequence);
RequestRouter prefix_router();

}  // namespace podsim::serving
