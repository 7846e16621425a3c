#pragma once

#include <string>

#include "analysis/report/report.pb.h"
#include "analysis/summary/time_categories.h"

namespace podsim {

// What a report calls a category of time. In a pipeline, all time that no op takes is the bubble.
std::string_view part_name(const TimeCategoryStyle& category, bool is_pipeline);

// One sentence, from the report's other findings.
std::string name_bottleneck(const Report& report, int critical_device);

}  // namespace podsim
