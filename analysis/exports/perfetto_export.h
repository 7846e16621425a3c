#pragma once

#include <vector>

#include "analysis/storage/spool.h"
#include "analysis/timeline/timeline.h"

namespace podsim {

// A native Perfetto trace with a process for each of these devices, given by their indices in the timeline.
Spool export_perfetto(const Timeline& timeline, const std::vector<int>& devices);

}  // namespace podsim
