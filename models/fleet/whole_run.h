#pragma once

#include "engine/base/notices.h"
#include "models/fleet/fleet.pb.h"
#include "models/pod/pod.h"
#include "models/program/program.pb.h"

namespace podsim {

// What a fleet's simulation comes to for one job that always finds spare hardware, in closed form.
WholeRun whole_run_of(const Checkpoints& checkpoints, double step_seconds, const Pod& pod, Notices& notices);

}  // namespace podsim
