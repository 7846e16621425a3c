#pragma once

#include <functional>

#include "models/pod/run/watch.h"
#include "scenarios/setup/scenario_draft.h"

namespace podsim {

struct PlanControl {
  int threads = 1;
  Progress progress;                     // Any thread may call it.
  std::function<bool()> is_interrupted;  // Any thread may call it. Once it is true, the best so far is returned.
  bool finds_headroom = true;
};

// Searches what the scenario leaves open, as its `plan` asks.
//
// It starts from an expert's first guesses on each system. The best choices then try their neighbours, which differ in
// one decision, until none is better; those that would be best but lack memory try leaner ones, and runners-up try the
// settings that only their meshes have. If the whole space is small, every other choice follows. One is not simulated
// if lower bounds show that it does not fit, breaks a limit, or can reach neither the top nor the frontier. The result
// does not depend on the number of threads.
PlanReport plan(ScenarioDraft scenario, const PlanControl& control);
PlanReport plan(ScenarioFile file, const PlanControl& control);

}  // namespace podsim
