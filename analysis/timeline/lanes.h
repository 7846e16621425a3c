#pragma once

#include <string>
#include <vector>

#include "analysis/timeline/timeline.h"

namespace podsim {

// Spans of one unit of a device that do not overlap, in order of time.
struct Lane {
  std::string name;  // "core", "network", "network 2"
  int unit;
  std::vector<int> spans;
};

// For each of the rows, as few lanes as hold its spans that take any time.
std::vector<std::vector<Lane>> lanes_of(const Timeline::Spans& spans, const std::vector<int>& rows);

}  // namespace podsim
