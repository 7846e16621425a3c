#pragma once

#include <span>
#include <vector>

#include "topology/graph/link_loads.h"

namespace podsim {

// Bytes that go from chip to chip within a slice, and the latency of the shortest paths that they were given.
struct SliceMessage {
  ChipId from;
  ChipId to;
  double bytes;
  double latency;

  bool operator==(const SliceMessage&) const = default;
};

// Messages that move together, each of which has a path, and all that they put on links.
struct RoutedMessages {
  std::vector<SliceMessage> messages;
  std::vector<LinkLoad> loads;
  double detour_latency = 0;  // The most that a detour has added to the latency of a message.
};

// Moves bytes from busy and slow links to detours, so that traffic which is all under way at once ends as early as it
// can. That is where ideal adaptive routers would settle. `rates` has the present rate of each link. Loads are for each
// byte of `size`, and nothing changes unless the gain at that size outweighs the detours' latency.
//
// It first mixes in the routes that the traffic would take if the slow links were dead. Then it runs the Frank-Wolfe
// method for the maximum concurrent flow: a link's price grows exponentially with its time, each round finds every
// message's cheapest path, and a share of all bytes moves to those paths. Its effort is bounded, and it returns false
// if that bound allows no round at all.
bool rebalance(const Fabric& fabric, std::span<const double> rates, double size, std::span<RoutedMessages> traffic);

}  // namespace podsim
