#pragma once

#include "models/pod/pod.h"
#include "models/workloads/transformer/step.h"
#include "topology/placement/placement.h"

// Puts a workload on a mesh. Errors name fields of the workload, or `mesh` and `dcn_mesh`.
namespace podsim {

// Throws if the mesh has an axis longer than 1 that means nothing to a transformer.
void check_mesh_axes(const Placement& placement);

// Throws if the mesh has an `expert` axis and the model has no experts.
void check_has_experts(const Architecture& model, const Placement& placement);

autodiff::Mesh mesh_of(const TransformerWorkload& work, const Placement& placement, const Stack& stack);

// A step on its mesh, with its batch still to be split.
TransformerStep place_step(const TransformerWorkload& work, const Architecture& model, const Placement& placement,
                           const Pod& pod);

TransformerStep resolve_step(const TransformerWorkload& work, const Architecture& model, const Placement& placement,
                             const Pod& pod);

}  // namespace podsim
