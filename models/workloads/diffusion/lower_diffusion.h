#pragma once

#include <vector>

#include "models/pod/pod.h"
#include "models/workloads/diffusion/diffusion.pb.h"

namespace podsim {

const std::vector<DiffusionModel>& diffusion_models();

double count_parameters(const DiffusionModel& model);

// Each device makes its own images from its own copy of the model, as under pmap. Errors name fields of the workload.
Program lower_diffusion(const DiffusionWorkload& workload, const Pod& pod);

}  // namespace podsim
