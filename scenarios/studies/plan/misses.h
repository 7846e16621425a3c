#pragma once

#include <span>

#include "scenarios/studies/plan/ranking.h"

namespace podsim {

// Adds what a plan could not rank, and why. If nothing qualifies and the search was not stopped, it adds advice too,
// and the near misses then begin with the choices that the advice names, in its order. `refusals` are of the systems
// on which no choice could run.
void add_misses(const Ranking& ranking, const SearchSpace& space, std::span<const Refusal> refusals,
                PlanReport& report);

}  // namespace podsim
