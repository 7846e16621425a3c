#pragma once

#include <string>

#include "analysis/summary.pb.h"

namespace podsim {

// The summary for a person, without its warnings.
std::string format_summary(const Summary& summary);

std::string format_usd(double dollars);
std::string format_percent(double share);

}  // namespace podsim
