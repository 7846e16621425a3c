#include <algorithm>

#include "models/collectives/passes.h"

namespace podsim {

// The largest messages go to the nearest members.
Pass halving_pass(const Grid& grid, Router& router) {
  const std::vector<DeviceId>& members = grid.members();
  Pass pass;
  for (int bit = 1; bit < grid.size(); bit *= 2) {
    double latency = 0;
    for (int i = 0; i < grid.size(); ++i)
      latency = std::max(latency, router.send(members[i], members[i ^ bit], 0.5 / bit));
    pass += {latency, 1};
  }
  return pass;
}

}  // namespace podsim
