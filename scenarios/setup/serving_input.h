#pragma once

#include <string>

#include "scenarios/setup/front_ends.h"

namespace podsim {

// Places the model, fills in the stack's defaults, and draws or reads the requests. `field` is the workload's; errors
// name fields of the scenario.
LoweredWorkload lower_serving(ServingWorkload work, const std::string& field, const FrontEndInput& input);

// In tokens, with its answer. Errors name fields of the workload.
int longest_request_of(ServingWorkload work, InputFiles& files);

}  // namespace podsim
