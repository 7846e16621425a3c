#pragma once

#include <string>

#include "engine/base/notices.h"
#include "models/workloads/transformer/transformer.pb.h"
#include "topology/placement/placement.h"

namespace podsim {

// A config file for MaxText that trains as this complete workload does. What MaxText cannot do gets a warning, and a
// model that it cannot build is refused. Errors name fields of the workload.
std::string maxtext_settings(const TransformerWorkload& work, const Architecture& model, const Placement& placement,
                             const Stack& stack, Notices& notices);

}  // namespace podsim
