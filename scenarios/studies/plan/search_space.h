#pragma once

#include <optional>
#include <vector>

#include "scenarios/studies/plan/configuration.h"

namespace podsim {

// A configuration, with lower bounds that are known without simulating it.
struct Choice {
  Configuration configuration;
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

SearchSpace list_choices(const ScenarioDraft& base, const PlanRequest& request, int threads);

}  // namespace podsim
