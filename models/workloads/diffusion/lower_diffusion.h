#pragma once

#include <vector>

#include "models/program/program.pb.h"
#include "models/workloads/diffusion/diffusion.pb.h"

namespace podsim {

const std::vector<DiffusionModel>& diffusion_models();

// Each device makes its own images from its own copy of the model, as under pmap. Errors name fields of the workload.
Program lower_diffusion(const DiffusionWorkload& workload, int devices);

}  // namespace podsim
