#include "topology/families/wiring.h"

namespace podsim {

Wiring wire_switched_hosts(const FabricSpec& spec, int chips) {
  Wiring wiring{.nodes = chips + (chips - 1) / spec.chips_per_host() + 1};
  for (Node chip = 0; chip < chips && chips > 1; ++chip) {
    wiring.cables.push_back({.from = chip,
                             .to = chips + chip / spec.chips_per_host(),
                             .bandwidth = spec.ici_links() * spec.ici_bandwidth(),
                             .latency = spec.ici_latency() / 2});
  }
  return wiring;
}

}  // namespace podsim
