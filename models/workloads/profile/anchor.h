#pragma once

#include <vector>

#include "models/pod/pod.h"
#include "models/program/program.pb.h"

namespace podsim {

// One execution of a collective, in seconds from the start of the measured step.
struct MeasuredCollective {
  const Op* action;
  double start;
  double awaited_from;  // The core waited for it from here to `end`.
  double end;
};

// What makes a simulated collective end when the measured one did.
struct Anchor {
  double time_scale = 1;     // As in Op.
  double fixed_seconds = 0;  // The rest of the core's wait, which no link's rate changes.
};

// Simulates a step's collectives on the pod that recorded it, each from its measured start, and returns an anchor for
// each. They are in the order of their starts. `groups` is a program without ops that has their groups.
std::vector<Anchor> anchor_collectives(const std::vector<MeasuredCollective>& measured, const Program& groups,
                                       int devices, const Pod& pod, const MeshSpec& mesh);

}  // namespace podsim
