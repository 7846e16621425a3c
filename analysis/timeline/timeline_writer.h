#pragma once

#include <string>

#include "analysis/summary/summary.pb.h"
#include "analysis/timeline/timeline_recorder.h"
#include "models/pod/outcome.h"

namespace podsim {

// A finished run's HDF5 file. docs/timeline.md describes the format.
Spool build_timeline(const FoldedRun& run, const Outcome& outcome, const TimelineRecorder& recorder,
                     const Summary& summary, const std::string& scenario);

}  // namespace podsim
