#pragma once

#include <optional>
#include <string>

#include "models/workloads/profile/predict.h"

namespace podsim {

// The least that a kernel could take: its useful FLOPs at the MXU's peak, or its unpadded bytes at HBM's.
double roofline_seconds(const DescribedOp& op, const OpPrediction& prediction, const DeviceModel& device);

// What keeps an op from its roofline, if it takes much longer than that.
std::optional<std::string> why_far_from_roofline(const DescribedOp& op, const OpPrediction& prediction,
                                                 double measured_seconds, const DeviceModel& device);

}  // namespace podsim
