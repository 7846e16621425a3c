#pragma once

#include "models/pod/built_slices.h"
#include "models/pod/options.pb.h"
#include "models/pod/pod.h"
#include "models/program/program.pb.h"
#include "topology/placement/placement.h"

namespace podsim {

// Where all slices do the same, only those with faults of their own are built, and one that has none.
BuiltSlices slices_to_build(const Pod& pod, const Placement& placement, const Program& program,
                            const RunOptions& options);

// The same pod, with its faults in the slices that stand in for theirs.
Pod with_faults_in(const BuiltSlices& built, const Pod& pod);

}  // namespace podsim
