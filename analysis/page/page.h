#pragma once

#include <optional>
#include <string>

#include "analysis/profiles/comparison.pb.h"
#include "analysis/report/sweep_results.h"
#include "analysis/timeline/timeline.h"

namespace podsim {

// Whole HTML pages that load nothing else. Their markup, style and scripts are in web/.
// A serving or fleet run has no timeline.
std::string run_page(const Hdf5Reader& file, const std::optional<Timeline>& timeline, const Report& report);
std::string sweep_page(const SweepResults& results, const SweepReport& report);
std::string comparison_page(const Comparison& comparison);

}  // namespace podsim
