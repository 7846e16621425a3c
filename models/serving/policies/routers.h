#pragma once

#include <functional>

#include "models/serving/live_replicas.h"

// A router chooses one of the live replicas for a request. There is at least one.
namespace podsim::serving {

using RequestRouter = std::function<Replica&(const LiveReplicas& replicas, const Sequence& sequence)>;

RequestRouter round_robin_router();
RequestRouter prefix_router();

}  // namespace podsim::serving
