#pragma once

#include <memory>

#include "engine/base/notices.h"
#include "scenarios/run/experiment.h"
#include "scenarios/setup/resolved_scenario.h"

namespace podsim {

// A resolved scenario that is ready to run. Every InputError that it throws has its place.
class Simulation {
 public:
  // Resolves the scenario, and checks all that can be checked without running it.
  explicit Simulation(ScenarioDraft draft);
  explicit Simulation(const ScenarioFile& file) : Simulation(ScenarioDraft(file)) {}
  Simulation(const Simulation&) = delete;
  Simulation& operator=(const Simulation&) = delete;

  const ResolvedScenario& resolved() const { return resolved_; }

  // The scenario's notices, and those from preparing to run it.
  const Notices& notices() const { return notices_; }

  RunResult run(bool with_file, const Watch& watch = {}) const;

 private:
  const ResolvedScenario resolved_;
  Notices notices_;
  std::unique_ptr<const Experiment> experiment_;
};

}  // namespace podsim
