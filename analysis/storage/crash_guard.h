#pragma once

#include <functional>
#include <optional>
#include <string>

namespace podsim {

// What `body` returns in a child process. Nothing if it throws or crashes there, or outlasts `cpu_seconds`.
std::optional<std::string> result_in_child(const std::function<std::string()>& body, int cpu_seconds);

}  // namespace podsim
