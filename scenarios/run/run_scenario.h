#pragma once

#include <filesystem>
#include <optional>

#include "scenarios/run/simulation.h"

namespace podsim {

struct TimelineFile {
  std::filesystem::path path;
  bool is_named = true;  // By the user.
};

// One run as the command, the library and Python make it. A run that `progress` stops writes nothing.
Summary run_scenario(ScenarioDraft draft, const std::optional<TimelineFile>& timeline, const Progress& progress = {});

}  // namespace podsim
