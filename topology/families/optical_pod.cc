#include "topology/families/optical_pod.h"

namespace podsim {

OpticalPod::OpticalPod(int cubes, int cube_side)
    : cube_side_(cube_side),
      cubes_(cubes),
      circuits_(switch_count(cube_side), std::vector<std::optional<int>>(cubes)) {}

int OpticalPod::switch_at(int axis, const Position& chip) const {
  const int across = chip[axis == 0 ? 1 : 0] % cube_side_;
  const int up = chip[axis == 2 ? 1 : 2] % cube_side_;
  return (axis * cube_side_ + up) * cube_side_ + across;
}

std::optional<std::vector<int>> OpticalPod::build_slice(const Shape& cubes, const Wrap& wrap, bool twisted) {
  std::vector<int> taken;
  for (int cube = 0; cube < std::ssize(cubes_) && std::ssize(taken) < cubes.count(); ++cube) {
    if (is_available(cube)) taken.push_back(cube);
  }
  if (std::ssize(taken) < cubes.count()) return std::nullopt;

  const int face = cube_side_ * cube_side_;
  for (int place = 0; place < cubes.count(); ++place) {
    cubes_[taken[place]].taken = true;
    for (int axis = 0; axis < kAxes; ++axis) {
      Position next = cubes.position(place);
      if (++next[axis] == cubes[axis]) {
        if (!wrap[axis]) continue;
        next = across_face(cubes, twisted, next, axis);
      }
      for (int i = 0; i < face; ++i) circuits_[axis * face + i][taken[place]] = taken[cubes.index(next)];
    }
  }
  return taken;
}

void OpticalPod::release(std::span<const int> cubes) {
  for (const int cube : cubes) {
    cubes_[cube].taken = false;
    for (auto& circuits : circuits_) circuits[cube].reset();
  }
}

}  // namespace podsim
