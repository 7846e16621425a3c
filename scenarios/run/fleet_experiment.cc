#include "analysis/summary/fleet_results.h"
#include "analysis/summary/summarize.h"
#include "scenarios/input/message_writer.h"
#include "scenarios/run/experiment.h"

namespace podsim {
namespace {

constexpr int kMostCells = 10'000'000;  // Bins of all seeds.

class FleetExperiment final : public Experiment {
 public:
  explicit FleetExperiment(const Setting& setting) : setting_(setting) {
    FleetWorkload& workload = *setting.scenario.mutable_workload()->mutable_fleet();
    for (FleetWorkload::Job& job : *workload.mutable_jobs()) fill_defaults(job);
    within("workload.fleet", [&] { complete_fleet(workload, setting.pod.fabric, setting.warnings); });
    if (!setting.pod.faults.empty())
      setting.warnings.add("system.faults has no effect on a fleet, which draws its own");
    if (setting.scenario.mesh_spec().has_mesh()) setting.warnings.add("`mesh` has no effect on a fleet");
  }

  RunResult run(const std::string* scenario_text, const Watch& watch) const override {
    const Scenario& scenario = setting_.scenario;
    const FleetWorkload& workload = scenario.workload().fleet();
    const FleetOutcome outcome =
        run_fleet(workload, setting_.pod.fabric,
                  std::min(scenario.options().timeline().bins(), kMostCells / workload.seeds()), watch.progress);

    RunResult result;
    Summary& summary = result.summary;
    summary.set_time_s(workload.horizon());
    describe_system(setting_.pod, summary);
    summary.set_fits(true);
    *summary.mutable_fleet() = outcome.summary;
    for (const auto* lives : {&outcome.optical, &outcome.fixed}) {
      for (const PodLife& life : *lives) summary.mutable_engine()->set_events(summary.engine().events() + life.events);
    }
    Warnings warnings = setting_.warnings;
    account(setting_.pod, scenario.system().billing(), {}, summary, warnings);
    if (scenario_text != nullptr) result.file = build_fleet_file(outcome, summary, *scenario_text);
    return result;
  }

 private:
  Setting setting_;
};

}  // namespace

std::unique_ptr<Experiment> prepare_fleet(const Setting& setting) { return std::make_unique<FleetExperiment>(setting); }

}  // namespace podsim
