// Each replica in turn, whatever it holds.
#include "models/serving/policies/routers.h"

namespace podsim::serving {

RequestRouter round_robin_router() {
  return [turn = std::size_t{0}](const LiveReplicas& replicas, const Sequence& /*sequence*/) mutable -> Replica& {
    return *replicas.all()[turn++ % replicas.all().size()];
  };
}

}  // namespace podsim::serving
