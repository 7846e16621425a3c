#include "scenarios/setup/resolved_scenario.h"

#include <fmt/format.h>

#include "engine/base/check.h"
#include "engine/base/text.h"
#include "models/chips/catalog.h"
#include "models/rl/trainer_program.h"
#include "models/serving/server_job.h"
#include "scenarios/input/message_reader.h"
#include "scenarios/input/message_writer.h"
#include "scenarios/input/unused_values.h"
#include "scenarios/setup/contradictions.h"
#include "scenarios/setup/launch_input.h"
#include "scenarios/setup/rl_input.h"
#include "scenarios/setup/serving_input.h"
#include "scenarios/setup/system.h"

namespace podsim {
namespace {

using google::protobuf::Message;

Message& kind_of(Workload& workload) {
  return *Workload::GetReflection()->MutableMessage(&workload,
                                                    Workload::descriptor()->FindFieldByNumber(workload.kind_case()));
}

void fill_workload_defaults(Workload& workload) {
  if (workload.kind_case() == Workload::KIND_NOT_SET) {
    std::vector<std::string> kinds(Workload::descriptor()->field_count());
    for (int i = 0; i < std::ssize(kinds); ++i) kinds[i] = Workload::descriptor()->field(i)->name();
    throw InputError("workload", "the workload is empty", "give one of " + join(kinds));
  }
  if (!workload.has_program()) fill_defaults(kind_of(workload));
}

std::string absolute_path(const std::string& name, const InputFiles& files) {
  return std::filesystem::absolute(files.locate(name)).string();
}

void make_paths_absolute(Workload& kinds, const InputFiles& files) {
  for (Job& job : *kinds.mutable_jobs()) make_paths_absolute(*job.mutable_workload(), files);
  if (!kinds.jobs().empty()) return;
  ModelChoice* choice = kinds.has_transformer() ? kinds.mutable_transformer()->mutable_choice()
                        : kinds.has_serving()   ? kinds.mutable_serving()->mutable_choice()
                                                : nullptr;
  if (choice != nullptr && is_file_name(choice->model())) choice->set_model(absolute_path(choice->model(), files));
  if (is_file_name(kinds.rl().model())) kinds.mutable_rl()->set_model(absolute_path(kinds.rl().model(), files));
  if (const std::string& teacher = kinds.transformer().teacher(); is_file_name(teacher))
    kinds.mutable_transformer()->set_teacher(absolute_path(teacher, files));
  if (const std::string& draft = kinds.serving().speculation().draft(); is_file_name(draft))
    kinds.mutable_serving()->mutable_speculation()->set_draft(absolute_path(draft, files));
  Message& workload = kind_of(kinds);
  for (const char* name : {"path", "groups"}) {
    const auto* field = workload.GetDescriptor()->FindFieldByName(name);
    if (field == nullptr || field->is_repeated() || !workload.GetReflection()->HasField(workload, field)) continue;
    workload.GetReflection()->SetString(&workload, field,
                                        absolute_path(workload.GetReflection()->GetString(workload, field), files));
  }
}

void make_paths_absolute(Scenario& scenario, const InputFiles& files) {
  System& system = *scenario.mutable_system();
  if (is_file_name(system.chip())) system.set_chip(absolute_path(system.chip(), files));
  if (const Topology& topology = system.layout().topology(); topology.has_path())
    system.mutable_layout()->mutable_topology()->set_path(absolute_path(topology.path(), files));
  if (is_file_name(scenario.stack())) scenario.set_stack(absolute_path(scenario.stack(), files));
  make_paths_absolute(*scenario.mutable_workload(), files);
}

bool draws_at_random(const Workload& workload) {
  return workload.traffic().drawn().has_load() || workload.has_program() ||
         std::ranges::any_of(workload.jobs(), [](const Job& job) { return draws_at_random(job.workload()); });
}

}  // namespace

ResolvedScenario::ResolvedScenario(ScenarioDraft draft)
    : draft_(std::move(draft)), files_(draft_.input_files()), notices_(draft_.notices()) {
  placing_errors([&] {
    check_needed_fields(scenario());
    expand_launches(draft_, files_, notices_);
    const bool has_jobs = !scenario().workload().jobs().empty();
    if (!has_jobs) fill_workload_defaults(*draft_.values().mutable_workload());
    fill_defaults(*draft_.values().mutable_system());
    fill_defaults(*draft_.values().mutable_options());
    resolve_system();
    const RunOptions& options = scenario().options().run();
    notices_.no_effect(
        options.seed() != RunOptions().seed() && options.jitter() == 0 && !draws_at_random(scenario().workload()),
        "options.seed", "without jitter; serving and fleets have a `seed` of their own");
    if (has_jobs) return resolve_jobs();
    const bool is_of_maxtext = translate_if_maxtext(draft_, *pod_);
    if (scenario().workload().has_rl()) return resolve_rl();
    lowered_ = resolve_workload(draft_, *pod_, is_of_maxtext);
  });
}

void ResolvedScenario::resolve_system() {
  const Stack stack = choose_stack(scenario(), files_, notices_);
  pod_ = within("system", [&] { return build_pod(*draft_.values().mutable_system(), files_, notices_, stack); });
  notices_.no_effect(scenario().has_stack() && pod_->device.ideal(), "stack", "on an ideal system");
  notices_.no_effect(!scenario().flags().empty() && pod_->device.ideal(), "flags", "on an ideal system");
  if (scenario().workload().has_fleet()) return;
  warn_of_unreal(*pod_, notices_);
  warn_of_provisional_figures(pod_->device.chip(), notices_);
  const Chip::Source* fit = source_of(pod_->device.chip(), "mxu_efficiency");
  if (!pod_->device.ideal() && (fit == nullptr || fit->status() == Chip::Source::ESTIMATED)) {
    notices_.warn("unmeasured_chip",
                  fmt::format("no measurement stands behind {}'s sustained rates; see docs/accuracy.md",
                              pod_->device.chip().name()));
  }
}

bool ResolvedScenario::translate_if_maxtext(ScenarioDraft& draft, const Pod& pod) {
  if (!draft.values().workload().has_maxtext()) return false;
  translate_maxtext(draft, pod.fabric, MaxTextDefaults::kFilledIn, files_, notices_);
  fill_workload_defaults(*draft.values().mutable_workload());
  return true;
}

LoweredWorkload ResolvedScenario::resolve_workload(ScenarioDraft& draft, const Pod& pod, bool is_of_maxtext) {
  Scenario& values = draft.values();
  Notices own;
  LoweredWorkload lowered = lower_workload({draft, pod, files_, own});
  if (lowered.program) {
    own.add(lowered.program->notices);
    for (const std::string& assumption : lowered.program->program.assumptions()) own.warn(kAssumption, assumption);
  }
  if (is_of_maxtext) warn_of_refusals(lowered, pod, own);
  notices_.add(own);
  lowered.notices = std::move(own);
  if (lowered.completed) *values.mutable_workload() = *lowered.completed;
  if (lowered.mesh) values.mutable_mesh_spec()->set_mesh(*lowered.mesh);
  if (lowered.dcn_mesh) values.mutable_mesh_spec()->set_dcn_mesh(*lowered.dcn_mesh);
  if (lowered.program) {
    const Program& program = lowered.program->program;
    if (program.ops().empty()) notices_.warn("empty_workload", "the workload has nothing to do");
    if (!values.mesh_spec().has_mesh() && program.has_mesh()) {
      values.mutable_mesh_spec()->set_mesh(program.mesh());
      if (values.workload().has_hlo() && program.mesh().find(',') != std::string::npos) {
        notices_.warn(
            "inferred_mesh",
            fmt::format("mesh {} is inferred from the module's groups; give `mesh` if yours differs", program.mesh()));
      }
    }
    if (!lowered.placement) lowered.placement.emplace(pod.fabric, values.mesh_spec(), notices_);
  }
  warn_of_contradictions(values, pod, lowered, notices_);
  return lowered;
}

void ResolvedScenario::resolve_jobs() {
  Workload& workload = *draft_.values().mutable_workload();
  job_sites_ = within("workload", [&] { return allot_chips(workload, *pod_); });
  if (scenario().mesh_spec().ByteSizeLong() > 0)
    throw InputError("mesh", "each job has a mesh of its own", "move `mesh`, `dcn_mesh` and `placement` into the jobs");
  lowered_.placement.emplace(pod_->fabric, MeshSpec(), notices_);
  const JobDrafts drafts(draft_);
  for (int index = 0; index < workload.jobs_size(); ++index) {
    const Pod& alone = *job_sites_[index].pod;
    Job& job = *workload.mutable_jobs(index);
    ScenarioDraft own = drafts.of(job, index);
    within(job_field(index), [&] {
      fill_workload_defaults(*own.values().mutable_workload());
      const bool is_of_maxtext = translate_if_maxtext(own, alone);
      if (own.values().workload().has_rl())
        throw InputError("workload", "reinforcement learning cannot be one of several jobs", "run it on its own");
      LoweredWorkload& lowered = lowered_jobs_.emplace_back(resolve_workload(own, alone, is_of_maxtext));
      if (!own.values().workload().has_serving()) return;
      PreparedServer server = within("workload.serving", [&] {
        return PreparedServer(lowered, alone, scenario().options().run(), nullptr, nullptr, notices_);
      });
      lowered.program = std::make_shared<const SourcedProgram>(
          SourcedProgram{serving::hosting_program(server.deployment(), job.name(), "serve", false)});
    });
    *job.mutable_workload() = own.values().workload();
    *job.mutable_mesh_spec() = own.values().mesh_spec();
    PlacedJob& placed = place_job(job.name(), {job.after().begin(), job.after().end()});
    placed.wait_for_start.set_delay(job.start());
  }
}

void ResolvedScenario::resolve_rl() {
  if (scenario().mesh_spec().ByteSizeLong() > 0) {
    throw InputError("mesh", "each role has a mesh of its own",
                     "move `mesh`, `dcn_mesh` and `placement` into `trainer` and `sampler`");
  }
  lowered_.placement.emplace(pod_->fabric, MeshSpec(), notices_);
  RlWorkload work = scenario().workload().rl();
  LoweredRl lowered = lower_rl(work, {draft_, *pod_, files_, notices_});
  *draft_.values().mutable_workload()->mutable_rl() = std::move(work);
  job_sites_ = std::move(lowered.sites);
  lowered_jobs_ = std::move(lowered.jobs);
  rl_yield_ = std::move(lowered.yield);
  rl_summary_ = std::move(lowered.summary);
  place_job(rl::kSampler, {});
  place_job(rl::kTrainer, {}).timed = {rl::kWaitForSamples, rl::kScoring};
  place_job(rl::kSync, {rl::kSampler, rl::kTrainer});
}

// Places the next job. Its site must be allotted, and its workload lowered.
PlacedJob& ResolvedScenario::place_job(const std::string& name, const std::vector<std::string>& after) {
  const auto& [part, pod] = job_sites_[jobs_.size()];
  const LoweredWorkload& lowered = lowered_jobs_[jobs_.size()];
  if (!lowered.program || !lowered.placement) fail_invariant("a job is a program with a placement");
  jobs_.push_back({name, pod.get(), &lowered.program->program, lowered.placement->moved_to(part, pod_->fabric),
                   Placement(pod->fabric, MeshSpec(), notices_).moved_to(part, pod_->fabric)});
  PlacedJob& job = jobs_.back();
  job.wait_for_start.set_label("before the job starts");
  for (const std::string& earlier : after) job.waits_for_jobs.emplace_back().mutable_wait_for_job()->set_job(earlier);
  job.has_guest = lowered.completed && lowered.completed->has_serving();
  return job;
}

void ResolvedScenario::blame(InputError& error) const {
  if (jobs_.empty()) return blame_workload(error, scenario().workload(), *lowered_.program);
  if (scenario().workload().has_rl()) {
    error = InputError(kRlField, error.what(), error.hint());
    return;
  }
  for (int job = 0; job < std::ssize(jobs_); ++job) {
    const std::string prefix = fmt::format("jobs[{}].", job);
    if (!error.field().starts_with(prefix)) continue;
    error = InputError(error.field().substr(prefix.size()), error.what(), error.hint());
    blame_workload(error, scenario().workload().jobs(job).workload(), *lowered_jobs_[job].program);
    return error.nest_in(job_field(job));
  }
  error.nest_in("workload.jobs");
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
  std::string text = without_unused_values(to_document(shown)).to_block_yaml();
  for (const InputLog::Entry& input : inputs()) text += comment_on(input);
  return paths == Paths::kAsWritten ? text + draft_.file().own_comment() : text;
}

Program ResolvedScenario::standalone_program() const {
  if (program() == nullptr)
    throw draft_.document()
        .nearest("workload")
        .error("this kind of workload cannot be converted to a program", "run it with `podsim run`");
  Program standalone = *program();
  if (scenario().mesh_spec().has_mesh()) standalone.set_mesh(scenario().mesh_spec().mesh());
  standalone.clear_assumptions();
  for (const auto& [code, level, text] : lowered_.notices.all()) {
    if (level == Notices::Level::kWarning) standalone.add_assumptions(text);
  }
  return standalone;
}

}  // namespace podsim
