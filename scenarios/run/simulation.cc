#include "scenarios/run/simulation.h"

#include <fmt/format.h>

#include "analysis/storage/output_file.h"
#include "engine/base/text.h"
#include "models/chips/catalog.h"
#include "scenarios/input/message_writer.h"
#include "scenarios/setup/system.h"

namespace podsim {
namespace {

using google::protobuf::Message;

Message& kind_of(Workload& workload) {
  return *Workload::GetReflection()->MutableMessage(&workload,
                                                    Workload::descriptor()->FindFieldByNumber(workload.kind_case()));
}

void make_paths_absolute(Scenario& scenario, const InputFiles& files) {
  const auto absolute = [&](const std::string& name) { return std::filesystem::absolute(files.locate(name)).string(); };
  if (is_file_name(scenario.system().chip())) scenario.mutable_system()->set_chip(absolute(scenario.system().chip()));
  Workload& kinds = *scenario.mutable_workload();
  ModelChoice* choice = kinds.has_transformer() ? kinds.mutable_transformer()->mutable_choice()
                        : kinds.has_serving()   ? kinds.mutable_serving()->mutable_choice()
                                                : nullptr;
  if (choice != nullptr && is_file_name(choice->model())) choice->set_model(absolute(choice->model()));
  Message& workload = kind_of(kinds);
  for (const char* name : {"path", "groups"}) {
    const auto* field = workload.GetDescriptor()->FindFieldByName(name);
    if (field == nullptr || field->is_repeated() || !workload.GetReflection()->HasField(workload, field)) continue;
    workload.GetReflection()->SetString(&workload, field,
                                        absolute(workload.GetReflection()->GetString(workload, field)));
  }
}

}  // namespace

Simulation::Simulation(const ScenarioFile& file)
    : document_(file.document()), scenario_(file.read()), files_(file.folder()) {
  placed_in(document_, [&] { prepare(); });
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

  if (!scenario_.workload().has_fleet()) warn_of_unreal(*pod_, warnings_);
  const Chip::Source* fit = source_of(pod_->device.chip(), "mxu_efficiency");
  if (!pod_->device.ideal() && !scenario_.workload().has_fleet() &&
      (fit == nullptr || fit->status() == Chip::Source::ESTIMATED)) {
    warnings_.add(fmt::format("no measurement stands behind {}'s sustained rates; see docs/accuracy.md",
                              pod_->device.chip().name()));
  }

  const RunOptions& options = scenario_.options().run();
  warnings_.no_effect(options.seed() != RunOptions().seed() && options.jitter() == 0, "options.seed",
                      "without jitter; serving and fleets have a `seed` of their own");

  const Setting setting{scenario_, document_, *pod_, files_, warnings_};
  const Workload& workload = scenario_.workload();
  experiment_ = workload.has_serving() ? prepare_serving(setting)
                : workload.has_fleet() ? prepare_fleet(setting)
                                       : prepare_program(setting);
}

void Simulation::check_output(const std::filesystem::path& path) const {
  for (const auto& [name, fingerprint] : inputs()) check_output_path(path, files_.locate(name));
}

RunResult Simulation::run(bool with_file, const Watch& watch) const {
  const std::string text = with_file ? resolved_yaml(false) : "";
  return placed_in(document_, [&] { return experiment_->run(with_file ? &text : nullptr, watch); });
}

std::string Simulation::resolved_yaml(bool absolute_paths) const {
  Scenario shown = scenario_;
  if (absolute_paths) make_paths_absolute(shown, files_);
  std::string text = to_yaml(shown);
  for (const auto& [name, fingerprint] : inputs())
    text += fmt::format("{}{}: {}\n", kInputComment, yaml_scalar(name), fingerprint);
  return text;
}

Program Simulation::program() const {
  if (experiment_->program() == nullptr)
    throw document_.nearest("workload").error("this workload is no single program", "run it with `podsim run`");
  Program program = *experiment_->program();
  if (scenario_.mesh_spec().has_mesh()) program.set_mesh(scenario_.mesh_spec().mesh());
  return program;
}

}  // namespace podsim
