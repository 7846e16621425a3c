#pragma once

#include <span>

#include "engine/base/notices.h"
#include "models/program/program.pb.h"
#include "topology/placement/mesh.h"

namespace podsim {

// The meshes for a module, a profile or a trace, whose sharding no mesh can change. `own` is the mesh that the step
// itself names, if any. A mesh in `spec` that would pass the step's replicas off as shards is refused, and one that its
// collectives do not bear out gets a warning. Errors name fields of the scenario.
MeshSpec meshes_for(const Program& program, int step_devices, std::span<const MeshAxis> own, MeshSpec spec,
                    const Fabric& fabric, Notices& notices);

}  // namespace podsim
