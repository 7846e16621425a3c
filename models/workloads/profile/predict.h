#pragma once

#include <vector>

#include "engine/base/notices.h"
#include "models/kernels/kernel_cost.h"
#include "models/pod/pod.h"
#include "models/workloads/profile/describe.h"

namespace podsim {

struct OpPrediction {
  double seconds = 0;             // The self time of one execution.
  double background_seconds = 0;  // The async work that a -start begins.
  double flops = 0;               // Of matmuls, without padding.
  double hbm_bytes = 0;
  OpCost cost;  // Of its longest kernel.
};

// How long a kernel takes alone, on those of the device's cores that the op runs on.
double kernel_seconds(const Op& action, const DescribedOp& op, const DeviceModel& device, Notices& notices);

// Predicts each op of a module. Collectives and copies to the host are simulated, each alone on the pod. A done waits
// for whatever the ops since its start have not hidden; of the profile, only their order is used.
std::vector<OpPrediction> predict_ops(const DescribedModule& module, const ProfiledStep& step, const Pod& pod,
                                      const MeshSpec& mesh, Notices& notices);

}  // namespace podsim
