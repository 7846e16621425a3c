#pragma once

#include "models/pod/options.pb.h"
#include "models/pod/pod.h"
#include "models/serving/costs/replica_layout.h"

namespace podsim::serving {

// Where steps run, and under which settings.
struct Site {
  const Pod& pod;
  const Placement& placement;
  const RunOptions& options;
  ReplicaLayout layout;
  Server server;
};

}  // namespace podsim::serving
