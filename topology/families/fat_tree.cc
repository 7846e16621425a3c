// A fat tree of two levels. Each chip has a cable to its leaf, and each leaf has one to every spine. x is a chip's
// place on its leaf, and y the leaf.
#include <cmath>

#include "topology/families/wiring.h"

namespace podsim {

Wiring wire_fat_tree(const FabricSpec& spec, const Topology::FatTree& tree) {
  const int size = tree.chips_per_leaf();
  check_graph_size(static_cast<double>(size) * tree.leaves(), 4);
  Wiring wiring{.family = "fat_tree", .shape = {{size, tree.leaves(), 1}}};
  const Node first_leaf = wiring.nodes();
  for (int leaf = 0; leaf < tree.leaves(); ++leaf) {
    const Node node = wiring.add_switch("leaf" + std::to_string(leaf));
    for (int i = 0; i < size; ++i) wiring.cables.push_back(copper_cable(spec, leaf * size + i, node));
  }
  // A fractional count of uplinks is rounded up, and their rates are lowered to keep the total.
  const double uplinks = size / tree.oversubscription();
  const int spines = tree.leaves() > 1 ? static_cast<int>(std::ceil(uplinks)) : 0;
  for (int spine = 0; spine < spines; ++spine) {
    const Node node = wiring.add_switch("spine" + std::to_string(spine));
    for (int leaf = 0; leaf < tree.leaves(); ++leaf)
      wiring.cables.emplace_back(copper_cable(spec, first_leaf + leaf, node)).bandwidth *= uplinks / spines;
  }
  return wiring;
}

}  // namespace podsim
