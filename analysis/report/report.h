#pragma once

#include "analysis/report/report.pb.h"
#include "analysis/timeline/timeline.h"

namespace podsim {

// Why a run took as long as it did. Every list comes largest first.
Report explain(const Timeline& timeline);

// The same for the file of any run; that of a serving or fleet run gives only its summary.
Report explain(const Hdf5Reader& file);

}  // namespace podsim
