#include "topology/families/wiring.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "engine/base/errors.h"
#include "engine/base/text.h"
#include "topology/families/optical_pod.h"
#include "topology/placement/slice_rules.h"

namespace podsim {
namespace {

Link torus_cable(const FabricSpec& spec, Node from, Node to, int axis) {
  return {.from = from,
          .to = to,
          .axis = static_cast<std::int8_t>(axis),
          .direction = 1,
          .bandwidth = spec.ici_bandwidth(),
          .latency = spec.ici_latency()};
}

// Copper within each cube; between cubes, whatever the switches' circuits lead to.
Wiring wire_cubes(const FabricSpec& spec, const Shape& shape, const Wrap& wrap, bool twisted) {
  const int side = spec.cube_side();
  const Shape cubes{{shape[0] / side, shape[1] / side, shape[2] / side}};
  OpticalPod pod(cubes.count(), side);
  pod.build_slice(cubes, wrap, twisted);  // In an empty pod, a cube's number is its place in the slice.

  Wiring wiring{.nodes = shape.count()};
  for (Node chip = 0; chip < shape.count(); ++chip) {
    const Position at = shape.position(chip);
    for (int axis = 0; axis < kAxes; ++axis) {
      Position next = at;
      if (++next[axis] % side != 0) {
        wiring.cables.push_back(torus_cable(spec, chip, shape.index(next), axis));
        continue;
      }
      const int optical_switch = pod.switch_at(axis, at);
      const auto peer = pod.circuit(optical_switch, cubes.index({at[0] / side, at[1] / side, at[2] / side}));
      if (!peer) continue;
      for (int i = 0; i < kAxes; ++i) next[i] = cubes.position(*peer)[i] * side + next[i] % side;
      Link& cable = wiring.cables.emplace_back(torus_cable(spec, chip, shape.index(next), axis));
      cable.kind = LinkKind::kOptical;
      cable.optical_switch = static_cast<std::int16_t>(optical_switch);
    }
  }
  return wiring;
}

}  // namespace

Wiring wire_torus(const FabricSpec& spec, const Shape& shape, const Wrap& wrap, bool twisted) {
  if (is_whole_cubes(spec, shape)) return wire_cubes(spec, shape, wrap, twisted);
  Wiring wiring{.nodes = shape.count()};
  for (Node chip = 0; chip < shape.count(); ++chip) {
    for (int axis = 0; axis < kAxes; ++axis) {
      Position next = shape.position(chip);
      if (++next[axis] == shape[axis] && !wrap[axis]) continue;
      next[axis] %= shape[axis];
      wiring.cables.push_back(torus_cable(spec, chip, shape.index(next), axis));
    }
  }
  return wiring;
}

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

Wiring wire_custom(const FabricSpec& spec, const Layout& layout, int chips) {
  Wiring wiring{.nodes = chips};
  std::map<std::string, Node> switches;
  for (int i = 0; i < layout.links_size(); ++i) {
    const CustomLink& given = layout.links(i);
    const std::string field = fmt::format("links[{}]", i);
    const auto node = [&](const std::string& end) {
      const auto chip = to_integer(end);
      if (!chip) {
        const auto [entry, is_new] = switches.try_emplace(end, wiring.nodes);
        wiring.nodes += is_new ? 1 : 0;
        return entry->second;
      }
      if (*chip < 0 || *chip >= chips) {
        throw InputError(field, fmt::format("there is no chip {}", end), fmt::format("chips are 0 to {}", chips - 1));
      }
      return static_cast<Node>(*chip);
    };
    const Link cable{.from = node(given.from()),
                     .to = node(given.to()),
                     .bandwidth = given.has_bandwidth() ? given.bandwidth() : spec.ici_bandwidth(),
                     .latency = given.has_latency() ? given.latency() : spec.ici_latency()};
    if (cable.from == cable.to)
      throw InputError(field, "a link leads back to where it starts", "give two different ends");
    if (cable.bandwidth == 0) throw InputError(field, "this chip has no ICI rate to default to", "give `bandwidth`");
    wiring.cables.push_back(cable);
  }
  return wiring;
}

int chips_named_by_links(const Layout& layout) {
  std::int64_t highest = 0;
  for (const CustomLink& link : layout.links()) {
    highest = std::max({highest, to_integer(link.from()).value_or(0), to_integer(link.to()).value_or(0)});
  }
  return static_cast<int>(std::min<std::int64_t>(highest, kMostChips)) + 1;
}

}  // namespace podsim
