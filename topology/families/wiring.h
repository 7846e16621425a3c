#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "topology/graph/fabric.h"

namespace podsim {

// One slice, as a family of topologies wires it.
//
// `shape` is its hierarchy: x counts the chips of the innermost level, and y and z count the levels around that. Chips
// are numbered with x fastest, so the order of devices keeps the last axes of a mesh on the closest chips.
struct Wiring {
  std::string_view family;
  Fabric::Style style = Fabric::Style::kGraph;
  Shape shape;
  Wrap wrap{};
  std::vector<std::string> switches;  // Their names. As nodes, they follow the chips.
  std::vector<Link> cables;           // Each is given in one of its two directions.

  int nodes() const { return shape.count() + static_cast<int>(switches.size()); }
  Node add_switch(std::string name) {
    switches.push_back(std::move(name));
    return nodes() - 1;
  }
};

// Calls the family that the layout chooses. Errors name fields of `layout`.
Wiring wire_slice(const FabricSpec& spec, const Layout& layout);

// The families. The errors of each name fields of its last argument.
Wiring wire_torus(const FabricSpec& spec, const Layout& layout);
Wiring wire_hosts(const FabricSpec& spec, const Layout& layout);
Wiring wire_cable_table(const FabricSpec& spec, const Layout& layout);
Wiring wire_hyperx(const FabricSpec& spec, const Topology::HyperX& hyperx);
Wiring wire_dragonfly(const FabricSpec& spec, const Topology::Dragonfly& dragonfly);
Wiring wire_fat_tree(const FabricSpec& spec, const Topology::FatTree& tree);
Wiring wire_boardfly(const FabricSpec& spec, int chips);

// What the families share.
Shape shape_of(const Layout& layout);
Link copper_cable(const FabricSpec& spec, Node from, Node to);
Link optical_cable(const FabricSpec& spec, Node from, Node to);

// A torus's cable toward plus.
Link along_axis(const FabricSpec& spec, Link cable, int axis);

// The cables of a torus of whole cubes, whose shape and wraparound `wiring` has.
void wire_optical_cubes(const FabricSpec& spec, bool twisted, Wiring& wiring);

// A cable between each two of `count` chips that lie `stride` apart.
void join_all_pairs(const FabricSpec& spec, Node first, int count, int stride, Wiring& wiring);

// Optical cables from each group of consecutive chips to all others, on `ports` ports of each that are spread evenly
// over its chips. If `ports` is no multiple of the count of other groups, the remaining ports join the nearest groups
// by index.
void join_groups(const FabricSpec& spec, int group_size, int ports, Wiring& wiring);

// Routes on a graph take a search from each chip, so the product of chips and links has a limit.
void check_graph_size(double chips, double links_per_chip);

}  // namespace podsim
