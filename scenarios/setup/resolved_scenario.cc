#include "scenarios/setup/resolved_scenario.h"

#include <fmt/format.h>

#include "analysis/storage/output_file.h"
#include "engine/base/check.h"
#include "engine/base/text.h"
#include "models/chips/catalog.h"
#include "scenarios/input/message_reader.h"
#include "scenarios/input/message_writer.h"
#include "scenarios/setup/system.h"

namespace podsim {
namespace {

using google::protobuf::Message;

Message& kind_of(Workload& workload) {
  return *Workload::GetReflection()->MutableMessage(&workload,
                                                    Workload::descriptor()->FindFieldByNumber(workload.kind_case()));
}

void fill_declared_defaults(Scenario& scenario) {
  if (scenario.workload().kind_case() == Workload::KIND_NOT_SET) {
    std::vector<std::string> kinds(Workload::descriptor()->field_count());
    for (int i = 0; i < std::ssize(kinds); ++i) kinds[i] = Workload::descriptor()->field(i)->name();
    throw InputError("workload", "the workload is empty", "give one of " + join(kinds));
  }
  fill_defaults(*scenario.mutable_system());
  fill_defaults(*scenario.mutable_options());
  if (!scenario.workload().has_program()) fill_defaults(kind_of(*scenario.mutable_workload()));
}

void make_paths_absolute(Scenario& scenario, const InputFiles& files) {
  const auto absolute = [&](const std::string& name) { return std::filesystem::absolute(files.locate(name)).string(); };
  if (is_file_name(scenario.system().chip())) scenario.mutable_system()->set_chip(absolute(scenario.system().chip()));
  if (is_file_name(scenario.stack())) scenario.set_stack(absolute(scenario.stack()));
  Workload& kinds = *scenario.mutable_workload();
  ModelChoice* choice = kinds.has_transformer() ? kinds.mutable_transformer()->mutable_choice()
                        : kinds.has_serving()   ? kinds.mutable_serving()->mutable_choice()
                                                : nullptr;
  if (choice != nullptr && is_file_name(choice->model())) choice->set_model(absolute(choice->model()));
  if (const std::string& draft = kinds.serving().speculation().draft(); is_file_name(draft))
    kinds.mutable_serving()->mutable_speculation()->set_draft(absolute(draft));
  Message& workload = kind_of(kinds);
  for (const char* name : {"path", "groups"}) {
    const auto* field = workload.GetDescriptor()->FindFieldByName(name);
    if (field == nullptr || field->is_repeated() || !workload.GetReflection()->HasField(workload, field)) continue;
    workload.GetReflection()->SetString(&workload, field,
                                        absolute(workload.GetReflection()->GetString(workload, field)));
  }
}

}  // namespace

ResolvedScenario::ResolvedScenario(ScenarioDraft draft) : draft_(std::move(draft)), files_(draft_.input_files()) {
  placing_errors([&] {
    check_needed_fields(scenario());
    fill_declared_defaults(draft_.values());
    resolve_system();
    const RunOptions& options = scenario().options().run();
    warnings_.no_effect(options.seed() != RunOptions().seed() && options.jitter() == 0, "options.seed",
                        "without jitter; serving and fleets have a `seed` of their own");
    resolve_workload();
  });
}

void ResolvedScenario::resolve_system() {
  const Stack stack = choose_stack(scenario(), files_);
  pod_ = within("system", [&] { return build_pod(*draft_.values().mutable_system(), files_, warnings_, stack); });
  warnings_.no_effect(scenario().has_stack() && pod_->device.ideal(), "stack", "on an ideal system");
  if (scenario().workload().has_fleet()) return;
  warn_of_unreal(*pod_, warnings_);
  const Chip::Source* fit = source_of(pod_->device.chip(), "mxu_efficiency");
  if (!pod_->device.ideal() && (fit == nullptr || fit->status() == Chip::Source::ESTIMATED)) {
    warnings_.add(fmt::format("no measurement stands behind {}'s sustained rates; see docs/accuracy.md",
                              pod_->device.chip().name()));
  }
}

void ResolvedScenario::resolve_workload() {
  lowered_ = lower_workload({draft_, *pod_, files_, warnings_});
  Scenario& values = draft_.values();
  if (lowered_.completed) *values.mutable_workload() = *lowered_.completed;
  if (lowered_.mesh) values.mutable_mesh_spec()->set_mesh(*lowered_.mesh);
  if (const Program* lowered = program()) {
    if (lowered->ops().empty()) warnings_.add("the workload has nothing to do");
    for (const std::string& assumption : lowered->assumptions()) warnings_.add(assumption);
    if (!values.mesh_spec().has_mesh() && lowered->has_mesh()) {
      values.mutable_mesh_spec()->set_mesh(lowered->mesh());
      if (values.workload().has_hlo() && lowered->mesh().find(',') != std::string::npos) {
        warnings_.add(
            fmt::format("mesh {} is inferred from the module's groups; give `mesh` if yours differs", lowered->mesh()));
      }
    }
    if (!lowered_.placement) lowered_.placement.emplace(pod_->fabric, values.mesh_spec(), warnings_);
  }
}

const Placement& ResolvedScenario::placement() const {
  if (!lowered_.placement) fail_invariant("the workload has a placement");
  return *lowered_.placement;
}

const Architecture& ResolvedScenario::model() const {
  if (!lowered_.model) fail_invariant("the workload has an architecture");
  return *lowered_.model;
}

std::string ResolvedScenario::yaml(Paths paths) const {
  Scenario shown = scenario();
  if (paths == Paths::kAbsolute) make_paths_absolute(shown, files_);
  std::string text = to_yaml(shown);
  for (const auto& [name, fingerprint] : inputs())
    text += fmt::format("{}{}: {}\n", kInputComment, yaml_scalar(name), fingerprint);
  return text;
}

Program ResolvedScenario::standalone_program() const {
  if (program() == nullptr)
    throw draft_.document().nearest("workload").error("this workload is no single program", "run it with `podsim run`");
  Program standalone = *program();
  if (scenario().mesh_spec().has_mesh()) standalone.set_mesh(scenario().mesh_spec().mesh());
  return standalone;
}

void ResolvedScenario::check_output(const std::filesystem::path& path) const {
  for (const auto& [name, fingerprint] : inputs()) check_output_path(path, files_.locate(name));
}

}  // namespace podsim
