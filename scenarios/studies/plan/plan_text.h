#pragma once

#include <string>

#include "scenarios/studies/plan/plan.pb.h"

namespace podsim {

std::string format_plan(const PlanReport& report);

}  // namespace podsim
