#pragma once

#include <optional>
#include <vector>

#include "models/collectives/passes.h"

namespace podsim {

// An all-gather for any graph, which needs no hierarchy: the breadth-first broadcast of Zhao et al., "Efficient
// Direct-Connect Topologies for Collective Communications". A reduce-scatter is the same in reverse.
//
// Each chip's shard spreads outward by one hop in each round, so there are as many rounds as the group's diameter. A
// chip takes a shard from those of its neighbours that are nearer to its source, in shares that load its cables evenly.
class SpanningTrees {
 public:
  // The distances between all pairs are held at once.
  static constexpr int kMostChips = 4096;

  // None if the members' own cables do not join them all, or if they have more of some chips than of others.
  static std::optional<SpanningTrees> over(const Fabric& fabric, std::vector<DeviceId> members);

  Pass pass(Flow flow, Router& router) const;

 private:
  // Of an all-gather.
  struct Hop {
    DeviceId from;
    DeviceId to;
    double bytes;
  };

  std::vector<Hop> hops_;
  int diameter_ = 0;
  bool has_two_cores_ = false;
};

}  // namespace podsim
