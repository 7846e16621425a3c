#include "scenarios/setup/maxtext_input.h"

#include <cmath>

#include "scenarios/input/model_configs/maxtext_run.h"
#include "scenarios/input/model_configs/maxtext_settings.h"
#include "scenarios/input/unused_values.h"

namespace podsim {
namespace {

constexpr const char* kMaxTextField = "workload.maxtext";

Document settings_of(const ScenarioDraft& draft) {
  const Document written = draft.document().nearest(join_fields(kMaxTextField, "set"));
  Document settings{.kind = Document::Kind::kMap};
  for (const auto& [key, text] : draft.values().workload().maxtext().set()) {
    // A value that a study has changed is known only by its text.
    const Document& own = written.nearest(key);
    Document& value = settings.items.emplace_back(own.to_yaml() == text ? own : parse_argument(text, "podsim"));
    value.key = key;
    value.key_place = value.place = own.place;
  }
  refuse_joined_keys(settings);
  return settings;
}

}  // namespace

void translate_maxtext(ScenarioDraft& draft, int devices, MaxTextDefaults defaults, InputFiles& files,
                       Notices& notices) {
  Scenario& scenario = draft.values();
  MaxTextRun run = within(kMaxTextField, [&] {
    return read_maxtext_run(scenario.workload().maxtext(), settings_of(draft), files, notices);
  });
  const bool leaves_open = defaults == MaxTextDefaults::kLeftOpen;
  if (leaves_open && !run.chose_remat) run.work.clear_remat();
  if (leaves_open && run.work.microbatches() == 1) run.work.clear_microbatches();
  if (run.steps)
    run.work.set_total_tokens(*run.steps * std::round(run.work.batch_per_device() * devices) * run.work.sequence());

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

std::string maxtext_config_of(const ResolvedScenario& resolved, Notices& notices) {
  const Workload& workload = resolved.scenario().workload();
  return resolved.placing_errors([&] {
    if (!workload.has_transformer())
      throw InputError("workload", "only a transformer can be written as MaxText's settings",
                       "use `workload.transformer`");
    return within("workload.transformer", [&] {
      return maxtext_settings(workload.transformer(), resolved.model(), resolved.placement(), resolved.pod().stack,
                              notices);
    });
  });
}

}  // namespace podsim
