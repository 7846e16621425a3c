#include "models/fleet/cube_allocator.h"

#include <algorithm>

namespace podsim {

CubeAllocator::CubeAllocator(const Shape& pod_cubes, int cube_side, bool is_optical)
    : cubes_(pod_cubes), is_optical_(is_optical), pod_(pod_cubes.count(), cube_side), in_box_(pod_cubes.count()) {}

std::optional<std::vector<int>> CubeAllocator::take(Shape slice) {
  if (is_optical_) return pod_.build_slice(slice, {true, true, true}, false);
  std::ranges::sort(slice.sides);
  do {
    if (auto box = find_box(slice)) {
      for (const int cube : *box) in_box_[cube] = true;
      return box;
    }
  } while (std::next_permutation(slice.sides.begin(), slice.sides.end()));
  return std::nullopt;
}

std::optional<std::vector<int>> CubeAllocator::find_box(const Shape& slice) const {
  Shape corners;
  for (int axis = 0; axis < kAxes; ++axis) corners.sides[axis] = std::max(0, cubes_[axis] - slice[axis] + 1);
  std::vector<int> box;
  for (int corner = 0; corner < corners.count(); ++corner) {
    box.clear();
    for (int i = 0; i < slice.count(); ++i) {
      const int cube = cubes_.index(corners.position(corner)) + cubes_.index(slice.position(i));
      if (in_box_[cube] || !pod_.is_available(cube)) break;
      box.push_back(cube);
    }
    if (std::ssize(box) == slice.count()) return box;
  }
  return std::nullopt;
}

void CubeAllocator::release(const std::vector<int>& cubes) {
  pod_.release(cubes);
  for (const int cube : cubes) in_box_[cube] = false;
}

}  // namespace podsim
