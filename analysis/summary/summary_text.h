#pragma once

#include <string>

#include "analysis/summary/summary.pb.h"

namespace podsim {

// The summary for a person, without its notices.
std::string format_summary(const Summary& summary);

// "v5p 4x4x4: 64 chips, mesh fsdp=64"
std::string system_title(const Summary& summary);

// An op's name for a terminal: without control characters, and without the first of its scopes if it is long.
std::string scope_tail(const std::string& name);

std::string format_usd(double dollars);
std::string format_percent(double share);

}  // namespace podsim
