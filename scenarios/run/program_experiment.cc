#include "analysis/summary/ranges.h"
#include "analysis/summary/summarize.h"
#include "analysis/timeline/timeline_writer.h"
#include "models/pod/prepare/given_time.h"
#include "models/pod/run/work_totals.h"
#include "scenarios/run/experiment.h"

namespace podsim {
namespace {

class ProgramExperiment final : public Experiment {
 public:
  ProgramExperiment(const ResolvedScenario& resolved, Notices& notices) : resolved_(resolved) {
    const Scenario& scenario = resolved.scenario();
    const Program& program = resolved.jobs().empty() ? *resolved.program() : Program::default_instance();
    resolved_.blaming_workload([&] {
      folded_ = std::make_unique<FoldedPlan>(resolved_.pod(), resolved_.placement(), program, resolved.jobs(),
                                             scenario.options().run(), notices);
    });
    within("options",
           [&] { return Selection(folded_->subject(), scenario.options().timeline()); });  // Only to check it.
  }

  RunResult run(Notices notices, const std::string* scenario_text, const Watch& watch) const override {
    std::optional<TimelineRecorder> recorder;
    if (scenario_text != nullptr)
      within("options", [&] { recorder.emplace(folded_->subject(), resolved_.scenario().options().timeline()); });
    RunRecord record;
    resolved_.blaming_workload([&] { record = execute(*folded_, recorder ? &*recorder : nullptr, watch); });
    for (const Fault& fault : resolved_.pod().layout.faults())
      notices.no_effect(fault.at() > to_seconds(record.time), "faults", "where `at` is past the run's end");
    if (recorder) recorder->finish(record.time, notices);
    RunResult result{summarize(folded_->subject(), record, resolved_.scenario().system().billing(), notices)};
    if (resolved_.scenario().workload().has_profile() && result.summary.hbm_peak_bytes() == 0) {
      result.summary.clear_fit();  // The profile says nothing of memory.
      result.summary.clear_hbm_peak_range_bytes();
    }
    if (resolved_.jobs().empty()) {
      add_ranges_of(resolved_.lowered(), std::nullopt, result.summary);
    } else {
      add_jobs(record, result.summary);
    }
    if (scenario_text != nullptr)
      result.file = build_timeline(folded_->subject(), record, *recorder, result.summary, *scenario_text);
    return result;
  }

 private:
  Spread add_ranges_of(const LoweredWorkload& lowered, std::optional<int> job, Summary& summary) const {
    const Spread spread = spread_of_program(resolved_.pod(), lowered.program->program, summary,
                                            given_time(*folded_, job), lowered.recorded_on.get());
    add_ranges(spread.both_ways, summary, spread.unknown_share);
    return spread;
  }

  // The whole run is as sure as the job that ends last.
  void add_jobs(const RunRecord& record, Summary& whole) const {
    std::tuple<double, double, double> last;  // Its end, and its spread.
    for (int job = 0; job < std::ssize(resolved_.jobs()); ++job) {
      Summary& own = *whole.add_jobs() = summarize_job(folded_->subject(), job, record_of_job(*folded_, record, job),
                                                       resolved_.scenario().system().billing());
      const Spread spread = add_ranges_of(resolved_.lowered_job(job), job, own);
      last = std::max(last, {own.start_s() + own.time_s(), spread.both_ways, spread.unknown_share});
    }
    add_ranges(std::get<1>(last), whole, std::get<2>(last));
  }

  const ResolvedScenario& resolved_;
  std::unique_ptr<FoldedPlan> folded_;
};

}  // namespace

std::unique_ptr<Experiment> prepare_program(const ResolvedScenario& resolved, Notices& notices) {
  return std::make_unique<ProgramExperiment>(resolved, notices);
}

}  // namespace podsim
