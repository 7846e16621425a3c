#pragma once

#include <string>

#include "analysis/summary/summary.pb.h"
#include "analysis/timeline/timeline_recorder.h"
#include "models/pod/result/run_record.h"

namespace podsim {

// A finished run's HDF5 file. docs/timeline.md describes the format.
Spool build_timeline(const RunSubject& run, const RunRecord& record, const TimelineRecorder& recorder,
                     const Summary& summary, const std::string& scenario);

}  // namespace podsim
