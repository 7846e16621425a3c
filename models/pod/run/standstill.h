#pragma once

#include <string>
#include <vector>

#include "engine/base/errors.h"
#include "models/pod/run/pod_resources.h"

namespace podsim {

// Why an engine with nothing left to do has not brought a program to its end. There is a line for each communication
// that has no path, and for each that waits.
StuckError explain_standstill(const PodResources& resources, Duration time, const std::vector<std::string>& cuts,
                              const std::vector<std::string>& waits);

}  // namespace podsim
