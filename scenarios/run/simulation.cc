#include "scenarios/run/simulation.h"

#include <string>

namespace podsim {

Simulation::Simulation(ScenarioDraft draft) : resolved_(std::move(draft)), notices_(resolved_.notices()) {
  const Workload& workload = resolved_.scenario().workload();
  experiment_ = resolved_.placing_errors([&] {
    return workload.has_serving() ? prepare_serving(resolved_, notices_)
           : workload.has_fleet() ? prepare_fleet(resolved_)
                                  : prepare_program(resolved_, notices_);
  });
}

RunResult Simulation::run(bool with_file, const Watch& watch) const {
  const std::string text = with_file ? resolved_.yaml(ResolvedScenario::Paths::kAsWritten) : "";
  return resolved_.placing_errors([&] { return experiment_->run(notices_, with_file ? &text : nullptr, watch); });
}

}  // namespace podsim
