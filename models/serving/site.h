#pragma once

#include "models/pod/options.pb.h"
#include "models/pod/placed_job.h"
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

  // Where the server is one of several jobs, `pod` is its chips as a healthy system of their own.
  const Pod* system = nullptr;
  const PlacedJob* job = nullptr;

  const Pod& whole_system() const { return system != nullptr ? *system : pod; }
  DeviceId in_system(DeviceId own) const {
    return job != nullptr ? job->placement.device_of(placement.rank_of(own)) : own;
  }
};

}  // namespace podsim::serving
