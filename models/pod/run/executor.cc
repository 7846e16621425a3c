#include "models/pod/run/executor.h"

#include "models/pod/run/general_executor.h"
#include "models/pod/run/run_ahead.h"

namespace podsim {

RunRecord execute(const FoldedPlan& plan, const NewObserver& new_observer, const Watch& watch,
                  const std::map<int, Guest*>& guests) {
  constexpr int kFewestToRunAhead = 16;  // Classes of devices.
  constexpr double kMostOpsOneByOne = 1e7;
  const auto observer = [&] { return new_observer ? new_observer() : nullptr; };
  const bool is_large = plan.folding.devices.count() >= kFewestToRunAhead || plan.executions > kMostOpsOneByOne;
  if (const auto steps = plan.options.fold() && is_large ? steps_of(plan) : std::nullopt) {
    if (auto record = run_ahead(plan, *steps, observer(), watch)) return *std::move(record);
  }
  return run_one_by_one(plan, observer(), watch, guests);
}

}  // namespace podsim
