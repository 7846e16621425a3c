#pragma once

#include "analysis/text/json.h"
#include "analysis/timeline/timeline.h"

namespace podsim {

// What a page draws of a timeline, as JSON of a bounded size. Its `notes` say what that leaves out.
Json timeline_data(const Timeline& timeline);

}  // namespace podsim
