// HyperX: a box of chips with a cable between each two of a line.
#include "engine/base/errors.h"
#include "topology/families/wiring.h"

namespace podsim {

Wiring wire_hyperx(const FabricSpec& spec, const Topology::HyperX& hyperx) {
  const Shape shape = within("shape", [&] { return Shape::parse(hyperx.shape()); });
  check_graph_size(shape.count(), shape[0] + shape[1] + shape[2] - kAxes);
  Wiring wiring{.family = "hyperx", .shape = shape};
  for (int axis = 0, stride = 1; axis < kAxes; stride *= shape[axis++]) {
    for (Node chip = 0; chip < shape.count(); ++chip) {
      if (shape.position(chip)[axis] == 0) join_all_pairs(spec, chip, shape[axis], stride, wiring);
    }
  }
  return wiring;
}

}  // namespace podsim
