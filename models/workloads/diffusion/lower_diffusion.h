#pragma once

#include <string>

#include "engine/base/notices.h"
#include "models/pod/pod.h"
#include "models/workloads/diffusion/diffusion_models.h"
#include "topology/placement/placement.h"

// The workload must be complete. Errors name its fields.
namespace podsim {

double count_parameters(const DiffusionModel& model);

// Each device makes its own images from its own copy of the model, as under pmap.
Program lower_unet(const DiffusionWorkload& work, const Pod& pod);

// The batch takes as many devices as it can, and each image is split over the rest.
std::string default_mesh(const DiffusionWorkload& work, const Fabric& fabric);

Program lower_diffusion_transformer(const DiffusionWorkload& work, const Placement& placement, const Pod& pod,
                                    Notices& notices);

}  // namespace podsim
