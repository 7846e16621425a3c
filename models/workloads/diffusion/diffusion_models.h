#pragma once

#include <vector>

#include "engine/base/notices.h"
#include "models/chips/device_model.h"
#include "models/workloads/diffusion/diffusion.pb.h"

namespace podsim {

const std::vector<DiffusionModel>& diffusion_models();

// This and the next throw errors that name fields of the workload.
const DiffusionModel& find_diffusion_model(const std::string& name);

// Fills in the model's usual sizes, checks them, and warns of fields that have no effect.
void complete_diffusion(DiffusionWorkload& work, const Chip& chip, Notices& notices);

}  // namespace podsim
