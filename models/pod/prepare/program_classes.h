#pragma once

#include <vector>

#include "models/pod/prepare/resolved_program.h"
#include "topology/symmetry/symmetry.h"

namespace podsim {

// Devices that run the same ops form a program class, and share one op list.
struct ProgramClasses {
  ProgramClasses() = default;
  ProgramClasses(const ResolvedProgram& program, const DeviceSets& device_sets, int device_count);

  const std::vector<OpId>& op_list(DeviceId device) const { return op_lists[devices.of[device]]; }

  Classes devices;
  std::vector<std::vector<OpId>> op_lists;  // Of each class, in the order of the text.
};

}  // namespace podsim
