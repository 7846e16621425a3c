#pragma once

#include <string>

#include "analysis/report/sweep_results.h"

namespace podsim {

// Whole HTML pages that load nothing else. Their markup, style and scripts are in web/.
std::string run_page(const Hdf5Reader& file, const Report& report);
std::string sweep_page(const SweepResults& results);

}  // namespace podsim
