#include "analysis/summary/fleet_results.h"
#include "analysis/summary/ranges.h"
#include "analysis/summary/summarize.h"
#include "scenarios/run/experiment.h"

namespace podsim {
namespace {

constexpr int kMostCells = 10'000'000;  // Bins of all seeds.

class FleetExperiment final : public Experiment {
 public:
  explicit FleetExperiment(const ResolvedScenario& resolved) : resolved_(resolved) {}

  RunResult run(Notices notices, const std::string* scenario_text, const Watch& watch) const override {
    const Scenario& scenario = resolved_.scenario();
    const FleetWorkload& workload = scenario.workload().fleet();
    const FleetOutcome outcome =
        run_fleet(workload, resolved_.pod().fabric,
                  std::min(scenario.options().timeline().bins(), kMostCells / workload.seeds()), watch.progress);

    RunResult result;
    Summary& summary = result.summary;
    summary.set_time_s(workload.horizon());
    describe_system(resolved_.pod(), summary);
    summary.set_fits(true);
    *summary.mutable_fleet() = outcome.summary;
    for (const auto* lives : {&outcome.optical, &outcome.fixed}) {
      for (const PodLife& life : *lives) summary.mutable_engine()->set_events(summary.engine().events() + life.events);
    }
    account(resolved_.pod(), scenario.system().billing(), {}, summary, notices);
    add_ranges(0, summary);  // The user sets the horizon.
    if (scenario_text != nullptr) result.file = build_fleet_file(outcome, summary, *scenario_text);
    return result;
  }

 private:
  const ResolvedScenario& resolved_;
};

}  // namespace

std::unique_ptr<Experiment> prepare_fleet(const ResolvedScenario& resolved) {
  return std::make_unique<FleetExperiment>(resolved);
}

}  // namespace podsim
