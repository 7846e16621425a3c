#pragma once

#include <optional>
#include <vector>

#include "topology/routing/router.h"

namespace podsim {

// One activity of an exchange, for each byte of its size. It waits its latency, then loads all its links at once.
struct Phase {
  double latency = 0;    // On the wires.
  int steps = 0;         // Each costs the chip's collective_step.
  double hbm_bytes = 0;  // On each member.
  std::vector<LinkLoad> loads;
  std::optional<Cut> cut;
};

// The phase that consists of all that was last put on the router.
inline Phase take_phase(Router& router, double latency, int steps, double hbm_bytes) {
  auto [loads, cut] = router.take();
  return {latency, steps, hbm_bytes, std::move(loads), cut};
}

}  // namespace podsim
