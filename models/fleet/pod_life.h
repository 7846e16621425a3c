#pragma once

#include <vector>

#include "models/fleet/failure_rates.h"
#include "models/fleet/fleet.pb.h"
#include "topology/graph/fabric.h"

namespace podsim {

// The history of one seed, with one wiring. Totals are in chip-seconds, in equal bins of the horizon.
struct PodLife {
  std::vector<double> healthy;
  std::vector<double> wanted;
  std::vector<double> held;
  std::vector<double> kept;  // Work done, less what a failure takes back in that bin.
  double waiting_seconds = 0;
  int jobs = 0;
  int interruptions = 0;
  std::int64_t events = 0;
};

// A failed host or cable takes out its cube. The job on it falls back to its last checkpoint, and waits for cubes; the
// oldest waiting job that fits goes first. Both wirings see the same failures for the same seed.
// The workload must be complete.
PodLife live(const FleetWorkload& workload, const Fabric& pod, bool is_optical, std::int64_t seed, int bins);

// A job's or a pod's shape in cubes.
Shape in_cubes(const Shape& chips, int cube_side);

}  // namespace podsim
