#pragma once

#include "analysis/report/sweep_results.h"
#include "analysis/text/json.h"

namespace podsim {

// The columns of a sweep that its page draws or lists, with its warnings.
Json sweep_data(const SweepResults& results, const SweepReport& report);

}  // namespace podsim
