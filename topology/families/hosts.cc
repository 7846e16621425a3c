// Cards in hosts. Those with ICI have a cable to a switch in their host, and the others have only PCIe.
#include "topology/families/wiring.h"

namespace podsim {

Wiring wire_hosts(const FabricSpec& spec, const Layout& layout) {
  const bool has_switches = spec.ici_links() > 0;
  Wiring wiring{.family = "hosts",
                .style = has_switches ? Fabric::Style::kSwitchedHosts : Fabric::Style::kPcieHosts,
                .shape = shape_of(layout)};
  const int chips = wiring.shape.count();
  for (Node chip = 0; has_switches && chip < chips; ++chip) {
    if (chip % spec.chips_per_host() == 0) wiring.add_switch("host" + std::to_string(wiring.switches.size()));
    if (chips == 1) break;
    wiring.cables.push_back({.from = chip,
                             .to = wiring.nodes() - 1,
                             .bandwidth = spec.ici_links() * spec.ici_bandwidth(),
                             .latency = spec.ici_latency() / 2});
  }
  return wiring;
}

}  // namespace podsim
