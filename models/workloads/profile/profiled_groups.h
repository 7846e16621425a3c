#pragma once

#include <map>

#include "engine/base/notices.h"
#include "models/workloads/profile/describe.h"
#include "models/workloads/profile/profiled_collective.h"

namespace podsim {

// Makes each collective the action of its op, and finds the module's sets of groups and its number of devices. One
// whose text names no groups takes those of another with groups of its size, or else runs among consecutive devices.
void address_collectives(const std::map<int, ProfiledCollective>& collectives, DescribedModule& module,
                         Notices& notices);

// A program without ops, that has the module's groups and a mesh for them on slices of this many devices.
Program program_for_groups(const DescribedModule& module, int devices_per_slice);

}  // namespace podsim
