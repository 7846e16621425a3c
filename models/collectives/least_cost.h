#pragma once

#include "models/collectives/grid.h"
#include "models/program/program.pb.h"

namespace podsim {

struct LeastCost {
  double latency = 0;
  double seconds_per_byte = 0;

  double seconds(std::int64_t size) const { return latency + seconds_per_byte * static_cast<double>(size); }
};

// A lower bound on an algorithm's time, so that one which cannot win need not be routed. On a box of a torus it comes
// from the distance between the members and the links into a corner. On other graphs only messages between all pairs
// have a bound, since they cost most to route.
// `has_neighbours` says that groups like this one take all other devices, and so share its links.
LeastCost least_cost(const Fabric& fabric, const Grid& grid, Collective::Kind kind, Collective::Algorithm algorithm,
                     bool has_neighbours);

}  // namespace podsim
