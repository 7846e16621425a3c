#include "analysis/summary/ranges.h"
#include "analysis/summary/summarize.h"
#include "analysis/timeline/timeline_writer.h"
#include "models/pod/prepare/given_time.h"
#include "scenarios/run/experiment.h"

namespace podsim {
namespace {

class ProgramExperiment final : public Experiment {
 public:
  ProgramExperiment(const ResolvedScenario& resolved, Warnings& warnings) : resolved_(resolved) {
    const Scenario& scenario = resolved.scenario();
    const Program& program = *resolved.program();
    resolved_.blaming_workload([&] {
      folded_ = std::make_unique<FoldedPlan>(resolved_.pod(), resolved_.placement(), program, scenario.options().run(),
                                             warnings);
    });
    within("options",
           [&] { return Selection(folded_->subject(), scenario.options().timeline()); });  // Only to check it.
  }

  RunResult run(Warnings warnings, const std::string* scenario_text, const Watch& watch) const override {
    std::optional<TimelineRecorder> recorder;
    if (scenario_text != nullptr)
      within("options", [&] { recorder.emplace(folded_->subject(), resolved_.scenario().options().timeline()); });
    RunRecord record;
    resolved_.blaming_workload([&] { record = execute(*folded_, recorder ? &*recorder : nullptr, watch); });
    for (const Fault& fault : resolved_.pod().layout.faults())
      warnings.no_effect(fault.at() > to_seconds(record.time), "faults", "where `at` is past the run's end");
    if (recorder) recorder->finish(record.time, warnings);
    RunResult result{summarize(folded_->subject(), record, resolved_.scenario().system().billing(), warnings)};
    const GivenTime given = resolved_.has_scaled_times() ? GivenTime{} : given_time(*folded_);
    add_ranges(
        resolved_.is_as_measured() ? 0 : spread_of_program(resolved_.pod(), folded_->source, result.summary, given),
        result.summary);
    if (scenario_text != nullptr)
      result.file = build_timeline(folded_->subject(), record, *recorder, result.summary, *scenario_text);
    return result;
  }

 private:
  const ResolvedScenario& resolved_;
  std::unique_ptr<FoldedPlan> folded_;
};

}  // namespace

std::unique_ptr<Experiment> prepare_program(const ResolvedScenario& resolved, Warnings& warnings) {
  return std::make_unique<ProgramExperiment>(resolved, warnings);
}

}  // namespace podsim
