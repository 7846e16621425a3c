#include "topology/families/wiring.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/errors.h"

namespace podsim {
namespace {

Wiring wire_named_family(const FabricSpec& spec, const Topology& topology) {
  if (!spec.has_ici_bandwidth())
    throw InputError("", "this chip has no ICI rate for its cables", "give system.override.ici_bandwidth");
  switch (topology.family_case()) {
    case Topology::kHyperx: return within("hyperx", [&] { return wire_hyperx(spec, topology.hyperx()); });
    case Topology::kDragonfly: return within("dragonfly", [&] { return wire_dragonfly(spec, topology.dragonfly()); });
    case Topology::kFatTree: return within("fat_tree", [&] { return wire_fat_tree(spec, topology.fat_tree()); });
    case Topology::kBoardfly:
      return within("boardfly", [&] { return wire_boardfly(spec, topology.boardfly().chips()); });
    default:
      throw InputError("", "the topology is empty", "give one of hyperx, dragonfly, fat_tree, boardfly and path");
  }
}

Wiring wire_family(const FabricSpec& spec, const Layout& layout) {
  if (!layout.links().empty()) return wire_cable_table(spec, layout);
  if (layout.has_topology()) return within("topology", [&] { return wire_named_family(spec, layout.topology()); });
  if (!spec.boardfly()) return spec.torus_dimensions() > 0 ? wire_torus(spec, layout) : wire_hosts(spec, layout);
  const int chips = shape_of(layout).count();
  return within("shape", [&] { return wire_boardfly(spec, chips); });
}

}  // namespace

Wiring wire_slice(const FabricSpec& spec, const Layout& layout) {
  Wiring wiring = wire_family(spec, layout);
  if (wiring.style == Fabric::Style::kTorus) return wiring;
  if (std::count(layout.wrap().begin(), layout.wrap().end(), true) > 0)
    throw InputError("wrap", "only a torus wraps, and this fabric is not a torus", "leave `wrap` out");
  if (layout.twisted())
    throw InputError("twisted", "only a torus can be twisted, and this fabric is not a torus", "leave `twisted` out");
  if (layout.has_shape() && shape_of(layout).count() != wiring.shape.count()) {
    throw InputError(
        "topology",
        fmt::format("this topology has {} chips, but the slice has {}", wiring.shape.count(), shape_of(layout).count()),
        "give `chip` and `topology`, without `slice` or `shape`");
  }
  return wiring;
}

Shape shape_of(const Layout& layout) {
  return within("shape", [&] { return Shape::parse(layout.shape()); });
}

Link copper_cable(const FabricSpec& spec, Node from, Node to) {
  return {.from = from, .to = to, .bandwidth = spec.ici_bandwidth(), .latency = spec.ici_latency()};
}

Link optical_cable(const FabricSpec& spec, Node from, Node to) {
  Link cable = copper_cable(spec, from, to);
  cable.kind = LinkKind::kOptical;
  if (spec.has_optical_latency()) cable.latency = spec.optical_latency();
  return cable;
}

Link along_axis(const FabricSpec& spec, Link cable, int axis) {
  if (axis == 2 && spec.has_z_bandwidth()) cable.bandwidth = spec.z_bandwidth();
  cable.axis = static_cast<std::int8_t>(axis);
  cable.direction = 1;
  return cable;
}

void join_all_pairs(const FabricSpec& spec, Node first, int count, int stride, Wiring& wiring) {
  for (int a = 0; a < count; ++a) {
    for (int b = a + 1; b < count; ++b)
      wiring.cables.push_back(copper_cable(spec, first + a * stride, first + b * stride));
  }
}

// Every group is wired alike. A port leads some number of groups ahead, to the port there that leads as many back.
void join_groups(const FabricSpec& spec, int group_size, int ports, Wiring& wiring) {
  const int groups = wiring.shape.count() / group_size;
  const auto chip_at = [&](int group, std::int64_t port) {
    return group % groups * group_size + static_cast<int>(port * group_size / ports);
  };
  for (int first = 0; groups > 1 && first < ports; first += groups - 1) {
    const int count = std::min(groups - 1, ports - first);
    for (int group = 0; group < groups; ++group) {
      for (int i = 0; i < count / 2; ++i)
        wiring.cables.push_back(
            optical_cable(spec, chip_at(group, first + i), chip_at(group + i + 1, first + count - 1 - i)));
      // If the count is odd, the middle port leads to the same port of the opposite group.
      const int middle = first + count / 2;
      if (count % 2 == 1 && groups % 2 == 0 && group < groups / 2)
        wiring.cables.push_back(optical_cable(spec, chip_at(group, middle), chip_at(group + groups / 2, middle)));
    }
  }
}

void check_graph_size(double chips, double links_per_chip) {
  constexpr double kMostLinks = 4e6;
  constexpr double kMostChipsTimesLinks = 1e9;
  const double links = chips * std::max(1.0, links_per_chip);
  if (links <= kMostLinks && chips * links <= kMostChipsTimesLinks) return;
  throw InputError("",
                   fmt::format("{:.0f} chips with {:.0f} links pass the limit of {:g} links, or of {:g} chips x links",
                               chips, links, kMostLinks, kMostChipsTimesLinks),
                   "choose a smaller fabric, or several slices of one");
}

}  // namespace podsim
