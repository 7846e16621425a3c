#pragma once

#include <optional>
#include <string>

#include "models/workloads/profile/predict.h"

namespace podsim {

// What differs between an op and its prediction, if that is off by over 10%. The text begins with its subject, such as
// "bytes:", "bound:" or "layout:", or with "cannot tell:" where the profile holds no evidence.
std::optional<std::string> what_differs(const ProfiledOp& profiled, const DescribedOp& op,
                                        const OpPrediction& prediction, const DeviceModel& device);

}  // namespace podsim
