#pragma once

#include <string>

#include "models/pod/pod.h"
#include "models/program/program.pb.h"
#include "topology/placement/placement.h"

namespace podsim {

// One of several programs that run at once, each on its own chips of one system.
struct PlacedJob {
  std::string name;
  const Pod* pod;  // Its chips as a system of their own.
  const Program* program;
  Placement placement;  // On the whole system, as is the next.
  Placement physical;   // The axes x, y and z of its own chips.
  Op wait_for_start;
};

}  // namespace podsim
