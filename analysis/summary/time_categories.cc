#include "analysis/summary/time_categories.h"

#include <algorithm>
#include <string>

namespace podsim {
namespace {

const google::protobuf::FieldDescriptor* breakdown_field(const TimeCategoryStyle& category) {
  return Summary::Breakdown::descriptor()->FindFieldByName(std::string(category.key) + "_s");
}

}  // namespace

const TimeCategoryStyle& style_of_part(std::string_view part) {
  const auto* found = std::find_if(kTimeCategoryStyles.begin(), kTimeCategoryStyles.end(),
                                   [&](const TimeCategoryStyle& style) { return style.part == part; });
  return found == kTimeCategoryStyles.end() ? kPipelineBubble : *found;
}

double seconds_in(const Summary::Breakdown& breakdown, const TimeCategoryStyle& category) {
  return Summary::Breakdown::GetReflection()->GetDouble(breakdown, breakdown_field(category));
}

void set_seconds_in(Summary::Breakdown& breakdown, const TimeCategoryStyle& category, double seconds) {
  Summary::Breakdown::GetReflection()->SetDouble(&breakdown, breakdown_field(category), seconds);
}

}  // namespace podsim
