#pragma once

#include <span>

#include "engine/base/notices.h"
#include "models/program/program.pb.h"
#include "topology/placement/mesh.h"

namespace podsim {

// The meshes for a module, a profile or a trace, whose sharding no mesh can change. `own` is the mesh that the step
// itself names, if any. A mesh in `spec` is refused if it puts replicas of the step on a sharding axis, and gets a
// warning if the step's collectives do not match it. Errors name fields of the scenario.
MeshSpec meshes_for(const Program& program, int step_devices, std::span<const MeshAxis> own, MeshSpec spec,
                    const Fabric& fabric, Notices& notices);

}  // namespace podsim
