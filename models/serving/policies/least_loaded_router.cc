// The replica with the fewest requests, waiting or running.
#include <algorithm>

#include "models/serving/policies/routers.h"

namespace podsim::serving {

Replica& route_to_least_loaded(std::span<Replica* const> replicas, const Sequence& /*sequence*/) {
  return **std::min_element(replicas.begin(), replicas.end(),
                            [](const Replica* a, const Replica* b) { return a->requests() < b->requests(); });
}

}  // namespace podsim::serving
