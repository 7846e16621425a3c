#include "scenarios/setup/launch_input.h"

#include <cmath>

#include <fmt/format.h>
#include "engine/base/check.h"
#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "models/workloads/transformer/resolve_step.h"
#include "scenarios/input/launch/launch.h"
#include "scenarios/input/launch/maxtext/facts.h"
#include "scenarios/input/launch/maxtext/model.h"
#include "scenarios/input/launch/maxtext/objections.h"
#include "scenarios/input/launch/maxtext/run.h"
#include "scenarios/input/launch/shell.h"
#include "scenarios/input/launch/vllm/read.h"
#include "scenarios/input/message_reader.h"
#include "scenarios/input/model_configs/config_keys.h"
#include "scenarios/input/unused_values.h"
#include "scenarios/setup/jobs.h"
#include "scenarios/setup/system.h"

namespace podsim {
namespace {

constexpr const char* kMaxTextField = "workload.maxtext";

Document settings_of(const ScenarioDraft& draft) {
  const Document written = draft.document().nearest(join_fields(kMaxTextField, "set"));
  Document settings{.kind = Document::Kind::kMap};
  for (const auto& [key, text] : draft.values().workload().maxtext().set()) {
    // A value that a study has changed is known only by its text.
    const Document& own = written.find(key) != nullptr ? *written.find(key) : written;
    Document& value = settings.items.emplace_back(own.to_yaml() == text ? own : parse_argument(text, "podsim"));
    value.key = key;
    value.key_place = value.place = own.place;
  }
  settings = with_dotted_keys(std::move(settings));
  refuse_joined_keys(settings);
  return settings;
}

// Names the keys that a written launch will lack. Their values may be secret, so they are not kept.
void note_other_keys(std::vector<std::string> names, Notices& notices) {
  std::erase(names, "run_name");
  std::ranges::sort(names);
  if (names.empty()) return;
  notices.note(kKeysNotWritten, "a launch that podsim writes has only what it prices, so pass these on to it: " +
                                    printable(join(names)));
}

struct Script {
  std::string text;
  std::string file;  // As errors name it.
};

Script script_of(const LaunchWorkload& given, const Document& written, InputFiles& files) {
  if (given.has_command() == given.has_path()) {
    throw InputError("", given.has_path() ? "the launch has both a `command` and a `path`" : "`command` is missing",
                     "give the `command` that starts the run, or the `path` of its script");
  }
  if (given.has_path())
    return {within("path", [&] { return files.read_text(given.path(), kLargestScript); }),
            files.locate(given.path()).string()};
  const SourceLocation place = written.nearest("command").place.location();
  const std::string file = place.line > 0 ? fmt::format("{}:{}: command", place.file, place.line) : place.file;
  return {decode_text(given.command(), file), file};
}

void merge_over(Document& base, const Document& changes) {
  for (const Document& change : changes.items) {
    Document own = base.find(change.key) != nullptr ? *base.find(change.key) : Document();
    if (own.kind == Document::Kind::kMap) merge_over(own, change);
    base.set(change.key, own.kind == Document::Kind::kMap ? own : change);
  }
}

// Checks the count of devices here, so that the hint can name vLLM's flags. A plan's scenario may have no slice yet.
void check_devices(const vllm::ServerLaunch& launch, const ScenarioDraft& draft) {
  System system = draft.values().system();
  if (!system.has_slice() && !system.layout().has_shape()) return;
  InputFiles files = draft.input_files();
  Notices unheard;
  const int devices = within("system", [&] { return build_pod(system, files, unheard)->fabric.devices_per_slice(); });
  if (launch.devices == devices) return;
  throw launch.mesh.error(fmt::format("the server uses {}, and a slice of the system has {}",
                                      format_count(launch.devices, "device"), devices),
                          "give a `system` of that size, or change --tensor-parallel-size or --data-parallel-size");
}

// `own` is the scenario's `serving` beside the commands, and `written` its text.
void expand_server(ScenarioDraft& draft, vllm::ServerLaunch launch, const ServingWorkload& own, const Document& written,
                   Notices& notices) {
  Scenario& scenario = draft.values();
  ServingWorkload work;
  read_partial_message(launch.serving, work);
  work.MergeFrom(own);
  if (!launch.has_load && !work.has_path() && !work.has_input_tokens()) {
    throw launch.serving.error("the server has no load",
                               "paste a `vllm bench serve` too, or give the traffic as `serving` beside the command");
  }
  if (work.has_speculation() && !work.speculation().has_acceptance()) {
    throw launch.serving.find("speculation")
        ->nearest("tokens")
        .error("no command says how often drafts are accepted",
               "give `serving: {speculation: {acceptance: 0.7}}` beside the command");
  }
  *scenario.mutable_workload()->mutable_serving() = std::move(work);
  if (written.key == "serving") merge_over(launch.serving, written);
  Document whole{.kind = Document::Kind::kMap, .place = launch.serving.place};
  whole.set("serving", std::move(launch.serving));
  draft.note_origin("workload", std::move(whole));
  within("workload.serving", [&] { check_needed_fields(scenario.workload().serving()); });
  if (scenario.mesh_spec().has_mesh() || scenario.mesh_spec().has_dcn_mesh())
    notices.warn("mesh_overrules_config", "the scenario's `mesh` and `dcn_mesh` go before those of vLLM's flags");
  if (!scenario.mesh_spec().has_mesh()) {
    check_devices(launch, draft);
    scenario.mutable_mesh_spec()->set_mesh(launch.mesh.text);
    draft.note_origin("mesh", launch.mesh);
  }
  if (!launch.flags.text.empty() && !scenario.has_flags()) {
    scenario.set_flags(launch.flags.text);
    draft.note_origin("flags", launch.flags);
  }
}

// The scenario's system overrides the launcher's, since one job is often priced on several systems.
void follow_launcher(const Launch& launch, ScenarioDraft& draft, Notices& notices) {
  System& system = *draft.values().mutable_system();
  if (!launch.slices.text.empty() && !system.layout().has_slices()) {
    system.mutable_layout()->set_slices(std::max(1, count_of(launch.slices)));
    draft.note_origin("system.slices", launch.slices);
  }
  const auto warn_if_other = [&](const char* field, const std::string& own, const Document& asked) {
    if (asked.text.empty() || spelling_key(asked.text) == spelling_key(own)) return;
    notices.warn("system_overrules_launch",
                 fmt::format("`system.{}` is {}, which overrides what the command asks for", field, own));
  };
  if (system.has_slice()) warn_if_other("slice", system.slice(), launch.slice);
  warn_if_other("slices", std::to_string(system.layout().slices()), launch.slices);
}

// `field` is that of the workload. A script's config or model is looked for beside the script.
void expand_launch(ScenarioDraft& draft, Workload& workload, const std::string& field, InputFiles& files,
                   Notices& notices) {
  const LaunchWorkload given = workload.launch();
  const Document of_launch = draft.document().nearest(field + ".launch");
  const Script script = within(field + ".launch", [&] { return script_of(given, of_launch, files); });
  const std::filesystem::path folder = std::filesystem::path(given.path()).parent_path();
  if (auto server = vllm::read_launch(script.text, script.file, folder.string(), files, notices)) {
    if (&workload != &draft.values().workload())
      throw InputError(field + ".launch", "vLLM's commands cannot be one of several jobs", "give the job a `serving`");
    return expand_server(draft, std::move(*server), given.serving(), of_launch.nearest("serving"), notices);
  }
  notices.no_effect(given.has_serving(), "serving", "beside a training command");
  const Launch launch = read_launch(script.text, script.file, notices);
  if (&workload == &draft.values().workload()) follow_launcher(launch, draft, notices);
  note_other_keys(launch.other_keys, notices);
  if (launch.fine_tunes) notices.note(kFineTuning, "a step of `train_sft` is priced as one of pre-training");
  MaxTextWorkload& run = *workload.mutable_maxtext();
  Document written{.kind = Document::Kind::kMap, .place = launch.flags.place};
  const std::string config = (folder / launch.config.text).string();
  const Document* usual = built_in_config(config);
  if (launch.config.kind != Document::Kind::kNull && (usual == nullptr || !usual->items.empty() || files.has(config))) {
    run.set_path(config);
    written.set("path", launch.config);
  }
  if (launch.release.kind != Document::Kind::kNull) run.set_release(launch.release.text);
  run.set_flags(launch.flags.text);
  if (given.has_rl()) *run.mutable_rl() = given.rl();
  if (const Document* own = of_launch.find("rl")) written.set("rl", *own);
  for (const Document& key : launch.keys.items) (*run.mutable_set())[key.key] = key.to_yaml();
  written.set("release", launch.release);
  written.set("flags", launch.flags);
  written.set("set", launch.keys);
  Document whole{.kind = Document::Kind::kMap, .place = written.place};
  whole.set("maxtext", std::move(written));
  draft.note_origin(field, std::move(whole));
}

void expand_workload(ScenarioDraft& draft, Workload& workload, const std::string& field, InputFiles& files,
                     Notices& notices) {
  if (workload.has_launch()) expand_launch(draft, workload, field, files, notices);
  if (!workload.has_maxtext()) return;
  Scenario& scenario = draft.values();
  const MaxTextWorkload& run = workload.maxtext();
  std::vector<std::string> others;
  for (const auto& [key, value] : run.set()) {
    if (is_harmless_maxtext_key(key) && key.find_first_of("=: ") == std::string::npos) others.push_back(key);
  }
  note_other_keys(std::move(others), notices);
  if (!run.has_flags()) {
    if (!scenario.has_flags())
      notices.note("assumed_flags", "XLA's flags are taken to be those of Google's recipes; `flags` gives your own");
  } else if (!scenario.has_flags()) {
    scenario.set_flags(run.flags());
    draft.note_origin("flags", draft.document().nearest(field + ".maxtext.flags"));
  } else if (scenario.flags() != run.flags() && !run.flags().empty()) {
    throw InputError(field + ".maxtext.flags", "the scenario, or another of its jobs, has other `flags`",
                     "podsim runs one system with one set of flags, so give them once");
  }
}

// The keys give only the longest prompt and answer that are allowed.
void translate_rl(ScenarioDraft& draft, RlWorkload work, const MaxTextRun& run, bool leaves_open, Notices& notices) {
  const RlWorkload own = draft.values().workload().maxtext().rl();
  if (!own.has_output_tokens()) {
    notices.warn(
        "assumed_answers",
        fmt::format("every answer is taken to reach its limit of {} tokens; give the real lengths beside the "
                    "keys, as in `rl: {{output_tokens: 300, length_distribution: lognormal, length_spread: 1}}`",
                    work.output_tokens()));
  }
  if (leaves_open && !run.chose_mesh) work.mutable_trainer()->mutable_mesh_spec()->clear_mesh();
  if (leaves_open && work.sampler().mesh_spec().mesh() == "data=-1,tensor=1") work.mutable_sampler()->clear_mesh_spec();
  work.MergeFrom(own);
  Document whole = draft.document().nearest(join_fields(kMaxTextField, "rl"));
  if (whole.key != "rl") whole = {.kind = Document::Kind::kMap, .place = whole.place};
  draft.note_origin("workload.rl", std::move(whole));
  *draft.values().mutable_workload()->mutable_rl() = std::move(work);
}

}  // namespace

void expand_launches(ScenarioDraft& draft, InputFiles& files, Notices& notices) {
  Workload& workload = *draft.values().mutable_workload();
  expand_workload(draft, workload, "workload", files, notices);
  for (int job = 0; job < workload.jobs_size(); ++job)
    expand_workload(draft, *workload.mutable_jobs(job)->mutable_workload(), job_field(job) + ".workload", files,
                    notices);
}

void translate_maxtext(ScenarioDraft& draft, const Fabric& fabric, MaxTextDefaults defaults, InputFiles& files,
                       Notices& notices) {
  Scenario& scenario = draft.values();
  MaxTextRun run = within(kMaxTextField, [&] {
    return read_maxtext_run(scenario.workload().maxtext(), settings_of(draft), fabric, files, notices);
  });
  const bool leaves_open = defaults == MaxTextDefaults::kLeftOpen;
  if (run.rl) return translate_rl(draft, *run.rl, run, leaves_open, notices);
  notices.no_effect(scenario.workload().maxtext().has_rl(), "rl", "beside a run that is no reinforcement learning");
  if (leaves_open && !run.chose_remat) run.work.clear_remat();
  if (leaves_open && run.work.microbatches() == 1) run.work.clear_microbatches();
  const double asked = run.work.batch_per_device() * fabric.devices();
  const double batch = std::floor(asked / run.accumulated + 1e-9) * run.accumulated;  // As MaxText rounds it.
  if (batch != asked && batch > 0) {
    run.work.clear_batch_per_device();
    run.work.set_batch(std::llround(batch));
  }
  if (run.steps) run.work.set_total_tokens(*run.steps * batch * run.work.sequence());

  MeshSpec& meshes = *scenario.mutable_mesh_spec();
  const bool has_own_mesh = meshes.has_mesh() || meshes.has_dcn_mesh();
  if (has_own_mesh)
    notices.warn("mesh_overrules_config", "the scenario's `mesh` and `dcn_mesh` go before those of MaxText's keys");
  if (!meshes.has_mesh() && (run.chose_mesh || !leaves_open)) meshes.set_mesh(run.meshes.mesh());
  if (!meshes.has_dcn_mesh()) meshes.set_dcn_mesh(run.meshes.dcn_mesh());
  for (auto& [field, written] : run.origins) {
    if (!has_own_mesh || !field.ends_with("mesh")) draft.note_origin(std::move(field), std::move(written));
  }
  *scenario.mutable_workload()->mutable_transformer() = std::move(run.work);
}

void warn_of_refusals(const LoweredWorkload& lowered, const Pod& pod, Notices& notices) {
  if (!lowered.completed || !lowered.model || !lowered.placement) fail_invariant("a MaxText run is a transformer");
  const TransformerStep step = resolve_step(lowered.completed->transformer(), *lowered.model, *lowered.placement, pod);
  const std::optional<Document> shape = maxtext_keys_of(step.model);
  for (const Objection& refusal : refusals_of(step, shape ? shape->find("decoder_block")->text : ""))
    notices.warn("maxtext_would_refuse",
                 fmt::format("this run would not start: {}; {}", refusal.problem, refusal.hint));
}

}  // namespace podsim
