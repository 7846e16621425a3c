#pragma once

#include <vector>

#include "engine/base/notices.h"
#include "topology/placement/mesh.h"

namespace podsim {

// The devices of one slice in the mesh's row-major order: as the user chose, or else as JAX would lay them.
// Errors name fields of `spec`.
std::vector<DeviceId> order_devices(const Fabric& fabric, const std::vector<MeshAxis>& axes, const MeshSpec& spec,
                                    Notices& notices);

}  // namespace podsim
