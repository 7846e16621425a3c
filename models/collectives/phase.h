#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "topology/routing/router.h"

namespace podsim {

// One activity of a collective or a message, for each byte of its size. It waits its latency, then loads all its links
// at once.
struct Phase {
  double latency = 0;    // On the wires.
  int rounds = 0;        // Each costs the chip's collective_step.
  double hbm_bytes = 0;  // On each member.
  std::vector<LinkLoad> loads;
  std::optional<Cut> cut;
  int dcn_messages = 0;  // That each member sends over the data-centre network, one after another.
  int ici_messages = 0;  // That each member sends within one round. Each takes a collective_step to issue.
  std::optional<std::vector<SliceMessage>> messages;  // What adaptive routing may move to other paths.

  bool operator==(const Phase&) const = default;
};

// The phase that consists of all that was last put on the router.
inline Phase take_phase(Router& router, double latency, int rounds, double hbm_bytes) {
  auto [loads, cut, crosses_dcn, messages] = router.take();
  return {
      latency, rounds, hbm_bytes, std::move(loads), cut, crosses_dcn ? std::max(rounds, 1) : 0, 0, std::move(messages)};
}

struct BusiestLink {
  const Link* link = nullptr;   // Null if the phase loads none.
  double seconds_per_byte = 0;  // Of the phase's size, at the link's nominal rate.
};

inline BusiestLink busiest_link(const Fabric& fabric, const Phase& phase) {
  BusiestLink busiest;
  for (const auto& [id, bytes] : phase.loads) {
    const Link& link = fabric.link(id);
    if (bytes > busiest.seconds_per_byte * link.bandwidth) busiest = {&link, bytes / link.bandwidth};
  }
  return busiest;
}

}  // namespace podsim
