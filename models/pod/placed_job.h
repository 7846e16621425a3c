#pragma once

#include <string>
#include <vector>

#include "models/pod/pod.h"
#include "models/program/program.pb.h"
#include "topology/placement/placement.h"

namespace podsim {

// One of several programs that run on one system. Jobs that share a device run on it in their order.
struct PlacedJob {
  std::string name;
  const Pod* pod;  // Its chips as a system of their own.
  const Program* program;
  Placement placement;  // On the whole system, as is the next.
  Placement physical;   // The axes x, y and z of its own chips.
  Op wait_for_start;
  std::vector<Op> waits_for_jobs;  // They follow that wait, and the job starts when all have ended.

  // The job's work is a Guest's, which runs while the program waits for its own job.
  bool has_guest = false;

  std::vector<std::string> timed;  // The labels of the repeats and waits whose time the run records.
};

}  // namespace podsim
