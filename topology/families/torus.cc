#include "topology/families/optical_pod.h"
#include "topology/families/wiring.h"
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

}  // namespace podsim
