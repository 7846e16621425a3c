#pragma once

#include "models/pod/prepare/folded_plan.h"
#include "models/pod/result/given_time.h"

namespace podsim {

GivenTime given_time(const FoldedPlan& plan, std::optional<int> job = std::nullopt);

}  // namespace podsim
