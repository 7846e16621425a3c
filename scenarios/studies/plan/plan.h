#pragma once

#include "models/pod/run/executor.h"
#include "scenarios/input/scenario_file.h"

namespace podsim {

// What `max_cost` limits: the whole training run if that is known.
double budget_use(const Summary& summary);

// Searches what the scenario leaves open. Choices are simulated in the order of their bounds, and one is skipped only
// if its bounds show that it does not fit, breaks a limit, or can reach neither the top nor the frontier.
PlanReport plan(ScenarioFile file, int threads, const Progress& progress);

}  // namespace podsim
