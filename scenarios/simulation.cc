#include "scenarios/simulation.h"

#include <fmt/core.h>

#include "analysis/summarize.h"
#include "analysis/timeline/timeline_writer.h"
#include "engine/quantity.h"
#include "engine/text.h"
#include "scenarios/front_ends.h"
#include "scenarios/input/message_writer.h"
#include "scenarios/system.h"

namespace podsim {
namespace {

using google::protobuf::Message;

Message& kind_of(Workload& workload) {
  return *Workload::GetReflection()->MutableMessage(&workload, Workload::descriptor()->FindFieldByNumber(workload.kind_case()));
}

void make_paths_absolute(Scenario& scenario, const InputFiles& files) {
  const auto absolute = [&](const std::string& name) { return std::filesystem::absolute(files.locate(name)).string(); };
  if (is_file_name(scenario.system().chip())) scenario.mutable_system()->set_chip(absolute(scenario.system().chip()));
  Message& workload = kind_of(*scenario.mutable_workload());
  for (const std::string name : {"path", "groups", "model"}) {
    const auto* field = workload.GetDescriptor()->FindFieldByName(name);
    if (field == nullptr || field->is_repeated() || !workload.GetReflection()->HasField(workload, field)) continue;
    const std::string value = workload.GetReflection()->GetString(workload, field);
    if (name != "model" || is_file_name(value)) workload.GetReflection()->SetString(&workload, field, absolute(value));
  }
}

}  // namespace

Simulation::Simulation(const ScenarioFile& file) : document_(file.document()), scenario_(file.read()), files_(file.folder()) {
  placed_in(document_, [&] { prepare(); });
}

template <typename Body>
auto Simulation::blaming_workload(Body body) const {
  try {
    return body();
  } catch (InputError& error) {
    blame_workload(error, scenario_.workload(), lowered_);
    throw;
  }
}

void Simulation::prepare() {
  if (scenario_.workload().kind_case() == Workload::KIND_NOT_SET) {
    std::vector<std::string> kinds(Workload::descriptor()->field_count());
    for (int i = 0; i < std::ssize(kinds); ++i) kinds[i] = Workload::descriptor()->field(i)->name();
    throw InputError("workload", "the workload is empty", "give one of " + join(kinds));
  }
  fill_defaults(*scenario_.mutable_system());
  fill_defaults(*scenario_.mutable_options());
  if (!scenario_.workload().has_program()) fill_defaults(kind_of(*scenario_.mutable_workload()));
  pod_ = within("system", [&] { return build_pod(*scenario_.mutable_system(), files_, warnings_); });

  lowered_ = lower_workload(scenario_, document_, *pod_, files_);
  const Program& program = lowered_.program;
  if (program.ops().empty()) warnings_.add("the workload has nothing to do");
  for (const std::string& assumption : program.assumptions()) warnings_.add(assumption);
  if (!scenario_.mesh_spec().has_mesh() && program.has_mesh()) {
    scenario_.mutable_mesh_spec()->set_mesh(program.mesh());
    if (scenario_.workload().has_hlo() && program.mesh().find(',') != std::string::npos) {
      warnings_.add(fmt::format("mesh {} is inferred from the module's groups; give `mesh` if yours differs", program.mesh()));
    }
  }
  placement_ = std::make_unique<Placement>(pod_->fabric, scenario_.mesh_spec(), warnings_);
  folded_ = blaming_workload([&] { return std::make_unique<FoldedRun>(*pod_, *placement_, program, scenario_.options().run(), warnings_); });
}

Simulation::Result Simulation::run(bool with_timeline, const Progress& progress) const {
  return placed_in(document_, [&] {
    std::optional<TimelineRecorder> recorder;
    if (with_timeline) within("options", [&] { recorder.emplace(*folded_, scenario_.options().timeline()); });
    const Outcome outcome = blaming_workload([&] { return execute(*folded_, recorder ? &*recorder : nullptr, progress); });
    Warnings warnings = warnings_;
    if (recorder) recorder->finish(outcome.time);
    if (recorder && recorder->spans().left_out() > 0) {
      warnings.add(fmt::format("the timeline leaves out {} spans past options.max_spans; its usage and critical path are whole",
                               format_count(recorder->spans().left_out())));
    }
    Result result{summarize(*folded_, outcome, scenario_.system().billing(), warnings)};
    if (recorder) result.timeline = build_timeline(*folded_, outcome, *recorder, result.summary, resolved_yaml(false));
    return result;
  });
}

std::string Simulation::resolved_yaml(bool absolute_paths) const {
  Scenario shown = scenario_;
  if (absolute_paths) make_paths_absolute(shown, files_);
  std::string text = to_yaml(shown);
  for (const std::string& fingerprint : files_.fingerprints()) text += fmt::format("# input {}\n", fingerprint);
  return text;
}

Program Simulation::program() const {
  Program program = lowered_.program;
  if (scenario_.mesh_spec().has_mesh()) program.set_mesh(scenario_.mesh_spec().mesh());
  return program;
}

}  // namespace podsim
