#include <fmt/format.h>

#include "analysis/summary/summarize.h"
#include "analysis/timeline/timeline_writer.h"
#include "scenarios/run/experiment.h"
#include "scenarios/setup/front_ends.h"

namespace podsim {
namespace {

class ProgramExperiment final : public Experiment {
 public:
  explicit ProgramExperiment(const Setting& setting) : setting_(setting), lowered_(lower_workload(setting)) {
    Scenario& scenario = setting.scenario;
    const Program& program = lowered_.program;
    if (program.ops().empty()) setting.warnings.add("the workload has nothing to do");
    for (const std::string& assumption : program.assumptions()) setting.warnings.add(assumption);
    if (!scenario.mesh_spec().has_mesh() && program.has_mesh()) {
      scenario.mutable_mesh_spec()->set_mesh(program.mesh());
      if (scenario.workload().has_hlo() && program.mesh().find(',') != std::string::npos) {
        setting.warnings.add(
            fmt::format("mesh {} is inferred from the module's groups; give `mesh` if yours differs", program.mesh()));
      }
    }
    placement_ = std::make_unique<Placement>(setting.pod.fabric, scenario.mesh_spec(), setting.warnings);
    blaming_workload([&] {
      folded_ =
          std::make_unique<FoldedPlan>(setting.pod, *placement_, program, scenario.options().run(), setting.warnings);
    });
    within("options",
           [&] { return Selection(folded_->subject(), scenario.options().timeline()); });  // Only to check it.
  }

  RunResult run(const std::string* scenario_text, const Watch& watch) const override {
    std::optional<TimelineRecorder> recorder;
    if (scenario_text != nullptr)
      within("options", [&] { recorder.emplace(folded_->subject(), setting_.scenario.options().timeline()); });
    RunRecord record;
    blaming_workload([&] { record = execute(*folded_, recorder ? &*recorder : nullptr, watch); });
    Warnings warnings = setting_.warnings;
    for (const Fault& fault : setting_.pod.layout.faults())
      warnings.no_effect(fault.at() > to_seconds(record.time), "faults", "where `at` is past the run's end");
    if (recorder) recorder->finish(record.time, warnings);
    RunResult result{summarize(folded_->subject(), record, setting_.scenario.system().billing(), warnings)};
    if (scenario_text != nullptr)
      result.file = build_timeline(folded_->subject(), record, *recorder, result.summary, *scenario_text);
    return result;
  }

  const Program* program() const override { return &lowered_.program; }

 private:
  void blaming_workload(const std::function<void()>& body) const {
    try {
      body();
    } catch (InputError& error) {
      blame_workload(error, setting_.scenario.workload(), lowered_);
      throw;
    }
  }

  Setting setting_;
  SourcedProgram lowered_;
  std::unique_ptr<Placement> placement_;
  std::unique_ptr<FoldedPlan> folded_;
};

}  // namespace

std::unique_ptr<Experiment> prepare_program(const Setting& setting) {
  return std::make_unique<ProgramExperiment>(setting);
}

}  // namespace podsim
