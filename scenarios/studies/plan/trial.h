#pragma once

#include <string>
#include <vector>

#include "scenarios/studies/plan/choice.h"
#include "scenarios/studies/plan/limits.h"

namespace podsim {

// What a search has learnt of one choice.
struct Trial {
  Choice choice;
  Summary summary;
  bool is_bound = false;  // It was not simulated, and its summary holds only lower bounds.

  // Of work that is the same for all choices: the whole run, one sequence, or one step.
  double seconds = 0;
  double usd = 0;
  double score = 0;  // What is minimised.

  std::vector<Violation> violations;
  std::string scenario;  // As YAML, if it may be ranked.

  bool qualifies() const { return !is_bound && violations.empty(); }
  bool lacks_memory() const { return !violations.empty() && violations.front().kind <= Violation::kMarginal; }

  // How far it is from qualifying: the product of the ratios by which it exceeds limits.
  double excess() const {
    double product = 1;
    for (const Violation& violation : violations) product *= violation.ratio;
    return product;
  }
};

}  // namespace podsim
