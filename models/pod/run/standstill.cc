#include "models/pod/run/standstill.h"

#include <fmt/format.h>

#include "engine/base/quantity.h"
#include "engine/base/text.h"

namespace podsim {

StuckError explain_standstill(const PodResources& resources, Duration time, const std::vector<std::string>& cuts,
                              const std::vector<std::string>& waits) {
  constexpr std::size_t kMostLines = 12;
  std::vector<std::string> lines = resources.dead_chips();
  const char* reason = !lines.empty() ? "a dead chip stops the run" : !cuts.empty() ? "the network is cut" : "deadlock";
  for (const std::string& line : cuts.empty() ? waits : cuts) lines.push_back(line);
  if (lines.empty()) lines.emplace_back("an op's `after` names a repeat that it stands in");
  if (lines.size() > kMostLines) {
    lines[kMostLines] = fmt::format("and {} more", lines.size() - kMostLines);
    lines.resize(kMostLines + 1);
  }
  return StuckError{
      fmt::format("{}: nothing can go on at {}\n  {}", reason, format_seconds(to_seconds(time)), join(lines, "\n  "))};
}

}  // namespace podsim
