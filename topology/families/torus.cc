#include <fmt/format.h>

#include "engine/base/errors.h"
#include "topology/families/wiring.h"
#include "topology/placement/slice_rules.h"

namespace podsim {
namespace {

Wrap wrap_of(const FabricSpec& spec, const Layout& layout, const Shape& shape) {
  Wrap wrap = default_wrap(spec, shape);
  const int given = layout.wrap_size();
  if (given > kAxes || (given == 2 && shape[2] > 1)) {
    throw InputError("wrap", fmt::format("`wrap` has {} entries, but the shape is {}", given, shape.text()),
                     "give true or false for each side, or one value for all");
  }
  for (int axis = 0; axis < kAxes; ++axis) {
    if (given == 1 || axis < given) wrap[axis] = layout.wrap(given == 1 ? 0 : axis);
    wrap[axis] = wrap[axis] && shape[axis] > 1;
  }
  return wrap;
}

void check_twist(const FabricSpec& spec, const Wiring& wiring) {
  if (!is_twistable(spec, wiring.shape)) {
    throw InputError("twisted", fmt::format("a {} slice of this chip cannot be twisted", wiring.shape.text()),
                     "a twist needs optical switches, and a shape k x k x 2k or k x 2k x 2k of whole cubes, "
                     "such as 4x4x8 or 4x8x8");
  }
  if (wiring.wrap != Wrap{true, true, true})
    throw InputError("wrap", "a twisted torus wraps on every axis", "leave `wrap` out");
}

}  // namespace

Wiring wire_torus(const FabricSpec& spec, const Layout& layout) {
  const Shape shape = shape_of(layout);
  Wiring wiring{
      .family = "torus", .style = Fabric::Style::kTorus, .shape = shape, .wrap = wrap_of(spec, layout, shape)};
  if (layout.twisted()) check_twist(spec, wiring);
  if (is_whole_cubes(spec, shape)) {
    wire_optical_cubes(spec, layout.twisted(), wiring);
    return wiring;
  }
  for (Node chip = 0; chip < shape.count(); ++chip) {
    for (int axis = 0; axis < kAxes; ++axis) {
      Position next = shape.position(chip);
      if (++next[axis] == shape[axis] && !wiring.wrap[axis]) continue;
      next[axis] %= shape[axis];
      wiring.cables.push_back(along_axis(spec, copper_cable(spec, chip, shape.index(next)), axis));
    }
  }
  return wiring;
}

}  // namespace podsim
