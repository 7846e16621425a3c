#pragma once

#include <optional>
#include <string>

#include "models/workloads/profile/predict.h"

namespace podsim {

// The least that a kernel could take: its useful FLOPs at the MXU's peak, or its unpadded bytes at HBM's.
double roofline_seconds(const DescribedOp& op, const OpPrediction& prediction, const DeviceModel& device);

// How the layout of its arrays slows a kernel, if it does.
std::optional<std::string> layout_trouble(const DescribedOp& op);

// What keeps an op from its roofline, if it takes much longer than that.
std::optional<std::string> why_far_from_roofline(const DescribedOp& op, const OpPrediction& prediction,
                                                 double measured_seconds, const DeviceModel& device);

}  // namespace podsim
