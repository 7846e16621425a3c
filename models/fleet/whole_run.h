#pragma once

#include "engine/base/notices.h"
#include "models/fleet/fleet.pb.h"
#include "models/pod/pod.h"
#include "models/program/program.pb.h"

namespace podsim {

// The goodput of one job that always finds spare hardware, in closed form. It warns if
// most of the run's time is lost.
WholeRun whole_run_of(const Yield& work, double step_seconds, const Pod& pod, Notices& notices);

// Warns if the steps alone take longer than anyone would wait.
void warn_of_endless_run(const Yield& work, double step_seconds, Notices& notices);

}  // namespace podsim
