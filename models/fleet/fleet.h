#pragma once

#include <functional>

#include "engine/base/errors.h"
#include "engine/base/notices.h"
#include "models/fleet/pod_life.h"

namespace podsim {

struct FleetOutcome {
  FleetSummary summary;
  std::vector<PodLife> optical;  // By seed.
  std::vector<PodLife> fixed;
};

// Fills in failure rates and counts, and checks the jobs against the pod. Errors name fields of the workload.
void complete_fleet(FleetWorkload& workload, const Fabric& pod, Notices& notices);

FleetOutcome run_fleet(const FleetWorkload& workload, const Fabric& pod, int bins,
                       const std::function<void(double)>& progress);

}  // namespace podsim
