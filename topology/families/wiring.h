#pragma once

#include <vector>

#include "topology/graph/fabric.h"

namespace podsim {

// The ICI cables of one slice, each given in one of its two directions.
struct Wiring {
  int nodes = 0;
  std::vector<Link> cables;
};

Wiring wire_torus(const FabricSpec& spec, const Shape& shape, const Wrap& wrap, bool twisted);

// Each card to the switch of its host.
Wiring wire_switched_hosts(const FabricSpec& spec, int chips);

// The user's own links. Errors name fields of `layout`.
Wiring wire_custom(const FabricSpec& spec, const Layout& layout, int chips);

// One more than the highest chip id that the user's links name.
int chips_named_by_links(const Layout& layout);

}  // namespace podsim
