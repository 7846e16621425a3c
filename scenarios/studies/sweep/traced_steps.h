#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "scenarios/studies/sweep/grid.h"

namespace podsim {

// What tracing a function gave for one point of a sweep: a module, or else a problem.
struct TracedStep {
  std::string module;
  std::optional<double> tokens;
  std::string problem;
  std::string hint;
};

// Writes the modules into the sweep's folder, and returns a grid in which each point runs its own as `workload.hlo`.
// There is a step for each point. `own_paths` are the variations that are no fields of the scenario.
SweepGrid grid_of_steps(const ScenarioFile& base, const std::vector<std::string>& variations,
                        std::vector<std::string> own_paths, std::vector<TracedStep> steps,
                        const std::filesystem::path& folder);

}  // namespace podsim
