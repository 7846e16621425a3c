// A torus of whole cubes. Copper joins the chips of a cube; between cubes, links go where the switches' circuits lead.
#include "topology/families/optical_pod.h"
#include "topology/families/wiring.h"

namespace podsim {

void wire_optical_cubes(const FabricSpec& spec, bool twisted, Wiring& wiring) {
  const Shape& shape = wiring.shape;
  const int side = spec.cube_side();
  const Shape cubes{{shape[0] / side, shape[1] / side, shape[2] / side}};
  OpticalPod pod(cubes.count(), side);
  pod.build_slice(cubes, wiring.wrap, twisted);  // In an empty pod, a cube's number is its place in the slice.

  for (Node chip = 0; chip < shape.count(); ++chip) {
    const Position at = shape.position(chip);
    for (int axis = 0; axis < kAxes; ++axis) {
      Position next = at;
      if (++next[axis] % side != 0) {
        wiring.cables.push_back(along_axis(spec, copper_cable(spec, chip, shape.index(next)), axis));
        continue;
      }
      const int optical_switch = pod.switch_at(axis, at);
      const auto peer = pod.circuit(optical_switch, cubes.index({at[0] / side, at[1] / side, at[2] / side}));
      if (!peer) continue;
      for (int i = 0; i < kAxes; ++i) next[i] = cubes.position(*peer)[i] * side + next[i] % side;
      wiring.cables.push_back(along_axis(spec, optical_cable(spec, chip, shape.index(next)), axis));
      wiring.cables.back().optical_switch = static_cast<std::int16_t>(optical_switch);
    }
  }
}

}  // namespace podsim
