// Dragonfly: a cable between each two chips of a group, and at least one between each two groups. Chips are the
// routers. x is a chip's place in its group, and y the group.
#include <fmt/format.h>

#include "engine/base/errors.h"
#include "topology/families/wiring.h"

namespace podsim {

Wiring wire_dragonfly(const FabricSpec& spec, const Topology::Dragonfly& dragonfly) {
  const int size = dragonfly.group_size();
  check_graph_size(static_cast<double>(size) * dragonfly.groups(), size - 1.0 + dragonfly.global_links());
  const int ports = size * dragonfly.global_links();
  if (ports < dragonfly.groups() - 1) {
    throw InputError(
        "groups", fmt::format("a group's {} global links cannot reach {} other groups", ports, dragonfly.groups() - 1),
        fmt::format("give at most {} groups, or more `global_links`", ports + 1));
  }
  Wiring wiring{.family = "dragonfly", .shape = {{size, dragonfly.groups(), 1}}};
  for (int group = 0; group < dragonfly.groups(); ++group) join_all_pairs(spec, group * size, size, 1, wiring);
  join_groups(spec, size, ports, wiring);
  return wiring;
}

}  // namespace podsim
