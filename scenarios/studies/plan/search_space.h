#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scenarios/input/scenario_file.h"

namespace podsim {

// Fields of a scenario, each with a value in YAML.
using Settings = std::vector<std::pair<std::string, std::string>>;

ScenarioFile with_settings(ScenarioFile file, const Settings& settings);

// One way to fill in all that a scenario leaves open, and the least that it can come to.
struct Choice {
  Settings settings;
  double least_seconds = 0;
  double usd_per_second = 0;
  double least_watts = 0;
  double hbm_shortfall = 0;  // At least.
  double least_steps = 1;    // Of a whole training run.
  bool has_price = true;
};

struct SearchSpace {
  std::vector<Choice> choices;
  std::optional<InputError> first_refusal;  // Of a combination that cannot work.
};

SearchSpace list_choices(const ScenarioFile& base, const PlanRequest& request, int threads);

}  // namespace podsim
