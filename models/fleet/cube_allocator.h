#pragma once

#include <optional>
#include <vector>

#include "topology/families/optical_pod.h"

namespace podsim {

// Finds cubes for slices: any that are free and healthy with optical switches, or else a box of neighbours.
class CubeAllocator {
 public:
  CubeAllocator(const Shape& pod_cubes, int cube_side, bool is_optical);

  // `slice` is in cubes. With fixed wiring it may lie any way round.
  std::optional<std::vector<int>> take(Shape slice);
  void release(const std::vector<int>& cubes);
  void set_healthy(int cube, bool healthy) { pod_.set_healthy(cube, healthy); }

 private:
  std::optional<std::vector<int>> find_box(const Shape& slice) const;

  Shape cubes_;
  bool is_optical_;
  OpticalPod pod_;
  std::vector<bool> in_box_;
};

}  // namespace podsim
