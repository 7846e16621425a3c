#pragma once

#include <string>

#include "scenarios/plan/plan.pb.h"

namespace podsim {

std::string format_plan(const PlanReport& report);

}  // namespace podsim
