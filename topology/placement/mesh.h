#pragma once

#include <string>
#include <vector>

#include "topology/graph/fabric.h"

namespace podsim {

// A logical axis. Its part across slices is the major one.
struct MeshAxis {
  std::string name;
  int in_slice = 1;
  int across_slices = 1;

  int size() const { return in_slice * across_slices; }
};

// The axes of `mesh` and `dcn_mesh` together, major first, with each -1 worked out. Errors name fields of `spec`.
std::vector<MeshAxis> resolve_mesh(const MeshSpec& spec, const Fabric& fabric);

// The axes of a system without a mesh: slice, z, y, x and core.
std::vector<MeshAxis> physical_axes(const Fabric& fabric);

}  // namespace podsim
