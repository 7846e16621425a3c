#pragma once

#include <string>

#include "topology/graph/fabric.h"
#include "topology/placement/placement.h"

namespace podsim {

// Distances are those within one slice, between chips that ICI joins.
TopologyReport describe_topology(const Fabric& fabric, const Placement& placement);

// One slice's chips, switches and cables in Graphviz's DOT language.
std::string to_graphviz(const Fabric& fabric, const Placement& placement);

}  // namespace podsim
