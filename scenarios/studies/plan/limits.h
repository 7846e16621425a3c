#pragma once

#include <string>
#include <vector>

#include "scenarios/scenario.pb.h"

namespace podsim {

// A limit of a plan that a choice exceeds.
struct Violation {
  enum Kind : std::uint8_t {
    kMemory,
    kHostMemory,
    kMargin,
    kMarginal,
    kStepTime,
    kDeadline,
    kBudget,
    kTarget,
    kNoPrice
  };

  Kind kind;
  double ratio;        // Of what the choice needs to what is allowed.
  std::string why;     // As in "takes 2 s, over max_time".
  std::string remedy;  // As in "raise max_time to 2 s".
};

// What `max_cost` limits: the whole training run if that is known.
double budget_use(const Summary& summary);

// `is_bound` says that the summary holds only lower bounds.
std::vector<Violation> violations_of(const Summary& summary, bool is_bound, const PlanRequest& request,
                                     const Workload& workload);

}  // namespace podsim
