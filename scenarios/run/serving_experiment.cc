#include "analysis/summary/serving_summary.h"
#include "analysis/timeline/serving_recorder.h"
#include "scenarios/run/experiment.h"
#include "scenarios/setup/serving_input.h"

namespace podsim {
namespace {

constexpr const char* kField = "workload.serving";

class ServingExperiment final : public Experiment {
 public:
  ServingExperiment(const ResolvedScenario& resolved, Notices& notices) : resolved_(resolved) {
    deploy(notices);  // Refuses a mesh or a type that cannot work.
    notices.no_effect(!resolved.scenario().options().timeline().devices().empty(), "options.devices",
                      "on serving, whose file has a row for each replica");
  }

  RunResult run(Notices notices, const std::string* scenario_text, const Watch& watch) const override {
    const Scenario& scenario = resolved_.scenario();
    if (to_seconds(resolved_.traffic().requests.back().arrival) > watch.deadline_s) throw PastDeadline();

    const std::unique_ptr<PreparedServer> server = deploy(notices);
    serving::Deployment& deployment = server->deployment();
    std::optional<ServingRecorder> recorder;
    if (scenario_text != nullptr)
      within("options", [&] { recorder.emplace(deployment, scenario.options().timeline()); });
    const serving::Outcome outcome = within(kField, [&] {
      return deployment.serve(recorder ? &*recorder : nullptr, watch.progress, watch.finds_highest_rate);
    });
    warn_of_late_faults(resolved_.pod(), outcome.record.time, notices);
    if (recorder) recorder->finish(outcome.record.time, notices);
    RunResult result{
        summarize_serving(deployment, outcome, server->parameters(), scenario.system().billing(), notices)};
    if (recorder) result.file = recorder->build_file(outcome.record, result.summary, *scenario_text);
    return result;
  }

 private:
  std::unique_ptr<PreparedServer> deploy(Notices& notices) const {
    return within(kField, [&] {
      return std::make_unique<PreparedServer>(resolved_.lowered(), resolved_.pod(),
                                              resolved_.scenario().options().run(), nullptr, nullptr, notices);
    });
  }

  const ResolvedScenario& resolved_;
};

}  // namespace

std::unique_ptr<Experiment> prepare_serving(const ResolvedScenario& resolved, Notices& notices) {
  return std::make_unique<ServingExperiment>(resolved, notices);
}

}  // namespace podsim
