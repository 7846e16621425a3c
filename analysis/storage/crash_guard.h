#pragma once

#include <functional>

namespace podsim {

// Tries `body` in a child process. False if it crashes there or outlasts `cpu_seconds`; to throw is to survive.
bool survives(const std::function<void()>& body, int cpu_seconds);

}  // namespace podsim
