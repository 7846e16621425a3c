#pragma once

#include "analysis/summary/summary.pb.h"
#include "engine/base/notices.h"
#include "models/serving/serve.h"

namespace podsim {

// Adds to `notices`, and copies them into the summary.
Summary summarize_serving(const serving::Deployment& deployment, const serving::Outcome& outcome, double parameters,
                          const Billing& billing, Notices& notices);

}  // namespace podsim
