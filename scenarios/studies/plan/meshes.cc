#include "scenarios/studies/plan/meshes.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include "engine/base/text.h"

namespace podsim {

std::string PlannedMesh::text(bool stage_first) const {
  std::vector<std::string> axes = {fmt::format("data={}", sizes[kData])};
  for (int axis = kStage; axis < kAxisCount; ++axis) {
    if (sizes[axis] > 1) axes.push_back(fmt::format("{}={}", kNames[axis], sizes[axis]));
  }
  if (stage_first && sizes[kStage] > 1 && sizes[kData] > 1) std::swap(axes[0], axes[1]);
  return join(axes, ",");
}

bool PlannedMesh::is_next_to(const PlannedMesh& other) const {
  int changed = 0;
  for (int axis = 0; axis < kAxisCount; ++axis) {
    const auto [less, more] = std::minmax(sizes[axis], other.sizes[axis]);
    if (less == more) continue;
    ++changed;
    // A short axis may come or go whole, since 2 is often worse than both 1 and 4.
    if (more > (less == 1 || changed == 2 ? 4 : 3) * less && more / less != 4) return false;
  }
  return changed == 2;
}

std::vector<PlannedMesh> list_meshes(int devices, const MeshLimits& limits) {
  using Axis = PlannedMesh::Axis;
  std::vector<PlannedMesh> meshes(1);
  meshes[0].sizes[Axis::kFsdp] = devices;
  for (const Axis axis : {Axis::kTensor, Axis::kExpert, Axis::kContext, Axis::kStage, Axis::kData}) {
    for (std::size_t i = 0, count = meshes.size(); i < count; ++i) {
      const int left = meshes[i][Axis::kFsdp];
      for (int size = 2; size <= std::min(limits[axis].most, left); ++size) {
        if (left % size != 0 || limits[axis].divides % size != 0) continue;
        if (axis == Axis::kData && size < left && !std::has_single_bit(static_cast<unsigned>(size))) continue;
        PlannedMesh mesh = meshes[i];
        mesh.sizes[axis] = size;
        mesh.sizes[Axis::kFsdp] = left / size;
        meshes.push_back(mesh);
      }
    }
  }
  std::erase_if(meshes, [&](const PlannedMesh& mesh) { return mesh[Axis::kFsdp] > limits[Axis::kFsdp].most; });
  return meshes;
}

int nearest_mesh(std::span<const PlannedMesh> meshes, const PlannedMesh& wanted, PlannedMesh::Axis rest) {
  const auto distance = [&](const PlannedMesh& mesh) {
    double sum = 0;
    for (int axis = 0; axis < PlannedMesh::kAxisCount; ++axis) {
      // Pipelining is a last resort, so a difference in `stage` counts double.
      const double weight = axis == rest ? 0 : axis == PlannedMesh::kStage ? 2 : 1;
      sum += weight * std::abs(std::log2(static_cast<double>(mesh.sizes[axis]) / wanted.sizes[axis]));
    }
    return sum;
  };
  return static_cast<int>(std::ranges::min_element(meshes, {}, distance) - meshes.begin());
}

}  // namespace podsim
