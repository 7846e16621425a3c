#include "scenarios/setup/model_choice.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "engine/base/text.h"
#include "models/workloads/transformer/architecture.h"
#include "models/workloads/transformer/matrices.h"
#include "models/workloads/transformer/resolve_step.h"
#include "models/workloads/transformer/workload_defaults.h"
#include "scenarios/input/model_configs/checkpoint.h"

namespace podsim {
namespace {

// A folder such as checkpoint-500 needs no slash, unless a preset has its name.
std::string as_path_if_folder(const std::string& name, InputFiles& files, Notices& notices) {
  if (is_file_name(name) || !files.has(name + "/config.json")) return name;
  const auto has_name = [&](const Architecture& preset) { return spelling_key(preset.name()) == spelling_key(name); };
  if (std::ranges::none_of(model_presets().models(), has_name)) return "./" + name;
  notices.warn("preset_before_folder",
               fmt::format("{0} is taken for the preset; write ./{0} for the folder of that name", printable(name)));
  return name;
}

// Takes a checkpoint's types for frozen weights. LoRA stores its base in those types, but multiplies in the workload's
// own precision.
void take_types(const CheckpointTypes& types, const TransformerWorkload& work, ModelChoice& choice, Notices& notices) {
  const bool trains = work.phase() == TransformerWorkload::TRAIN;
  notices.add(types.notices);
  for (ModelChoice::Quantisation entry : types.quantisation) {
    if (trains || choice.has_precision()) entry.clear_precision();
    *choice.add_quantisation() = std::move(entry);
  }
  if (types.kv_cache && !choice.has_kv_cache() && !trains && work.phase() != TransformerWorkload::FORWARD)
    choice.set_kv_cache(*types.kv_cache);
  if (!types.quantisation.empty())
    notices.note("quantised_by_config", "the matrices have the checkpoint's own types, which `podsim check` prints");
}

Architecture read_published(TransformerWorkload& work, InputFiles& files, Notices& notices) {
  ModelChoice& choice = *work.mutable_choice();
  const auto checkpoint = read_checkpoint(choice.model(), files);
  Architecture model = checkpoint->model;
  model.set_name(choice.model());
  notices.add(checkpoint->notices);
  if (checkpoint->has_encoders && choice.images() == 0) {
    notices.warn("encoder_left_out",
                 fmt::format("only the config's text model is simulated, without its encoders of images or sound{}",
                             model.has_vision() ? "; `images` adds its vision tower" : ""));
  }
  const bool is_frozen = work.phase() != TransformerWorkload::TRAIN || work.has_lora_rank();
  if (is_frozen && !choice.has_weights())
    take_types(*read_checkpoint_types(choice.model(), files), work, choice, notices);
  return model;
}

// Warns of entries of `quantisation` that match nothing. Only the first `count` are the scenario's own.
void warn_of_idle_entries(const ModelChoice& choice, int count, const Architecture& model, Notices& notices) {
  if (count == 0) return;
  std::set<std::optional<int>> used = {quantisation_entry_of(choice, ModelChoice::EMBEDDING, {})};
  if (!model.tied_embedding()) used.insert(quantisation_entry_of(choice, ModelChoice::HEAD, {}));
  const std::vector<LayerKind> layers = layers_of(model, choice);
  for (const auto& [kind, times] : count_kinds(layers)) {
    for (const Matrix matrix : matrices_of(model, kind)) used.insert(quantisation_entry_of(choice, matrix, kind));
  }
  for (int index = 0; index < count; ++index) {
    const std::string field = fmt::format("quantisation.{}", index);
    notices.no_effect(!used.contains(index), field, "where its matrices are absent, or named by an earlier entry");
    const auto is_absent = [&](int layer) { return layer >= std::ssize(layers); };
    notices.no_effect(used.contains(index) && std::ranges::any_of(choice.quantisation(index).layers(), is_absent),
                      field + ".layers", fmt::format("past layer {}, which is the last", layers.size() - 1));
  }
}

Architecture read_model(TransformerWorkload& work, InputFiles& files, Notices& notices) {
  ModelChoice& choice = *work.mutable_choice();
  if (!choice.has_model() && !choice.has_override())
    throw InputError("", "`model` is missing", "name a preset, such as llama3-70b, or the path of a config.json");
  const int own_entries = choice.quantisation_size();
  Architecture model;
  model.set_name("the model");
  if (choice.has_model()) {
    choice.set_model(as_path_if_folder(choice.model(), files, notices));
    model = within("model", [&] {
      return is_file_name(choice.model()) ? read_published(work, files, notices) : find_model(choice.model());
    });
  }
  const Architecture& changes = choice.override();
  if (!changes.pattern().empty()) {
    model.clear_pattern();
    model.clear_global_every();
    model.clear_dense_layers();
  }
  if (!changes.vision().projector().empty()) model.mutable_vision()->clear_projector();
  model.MergeFrom(changes);
  within(choice.has_override() ? "override" : "model", [&] { complete_architecture(model); });
  warn_of_idle_entries(choice, own_entries, model, notices);
  if ((changes.has_layers() || changes.has_dense_layers()) && model.experts() > 0 && model.layers() > 2 &&
      2 * model.dense_layers() == model.layers())
    notices.warn("dense_layers_first", "the dense layers come first; give a `pattern` if they alternate with experts");
  return model;
}

// The workload gets all of the teacher's sizes.
void read_teacher(TransformerWorkload& work, const Architecture& student, InputFiles& files, Notices& notices) {
  TransformerWorkload own;
  if (work.has_teacher()) own.mutable_choice()->set_model(work.teacher());
  if (work.has_teacher_override()) *own.mutable_choice()->mutable_override() = work.teacher_override();
  Architecture teacher;
  try {
    teacher = read_model(own, files, notices);
  } catch (InputError& error) {
    if (error.location()) throw;
    throw InputError(error.field() == "model" ? "teacher" : "teacher_override", error.what(), error.hint());
  }
  if (teacher.vocab() != student.vocab()) {
    throw InputError(
        "teacher",
        fmt::format("the teacher has {} tokens in its vocabulary, and the student {}", teacher.vocab(),
                    student.vocab()),
        fmt::format(
            "choose two models with one tokenizer; if only the padding differs, give `teacher_override: {{vocab: {}}}`",
            student.vocab()));
  }
  if (work.has_teacher()) work.set_teacher(own.choice().model());
  teacher.clear_source();
  teacher.clear_vision();
  teacher.clear_assumptions();
  *work.mutable_teacher_override() = std::move(teacher);
}

// The served model's multi-token prediction module as a draft model. Its embedding is tied, so that it counts once.
Architecture multi_token_module(const Architecture& served) {
  if (served.mtp_layers() == 0)
    throw InputError("", fmt::format("{} has no module for multi-token prediction", served.name()),
                     "name a small decoder");
  Architecture module = served;
  module.set_tied_embedding(true);
  module.clear_kv_shared_layers();
  set_layers(module, {multi_token_layer(served)});
  return module;
}

}  // namespace

Placement place_on_mesh(MeshSpec& mesh, const std::string& usual, const Pod& pod, Notices& notices) {
  if (!mesh.has_mesh()) {
    mesh.set_mesh(usual);
    if (pod.fabric.devices_per_slice() > 1)
      notices.note("default_mesh", fmt::format("no `mesh` is given, so it is {}", usual));
  }
  Placement placement(pod.fabric, mesh, notices);
  check_mesh_axes(placement);
  return placement;
}

PlacedModel place_model(TransformerWorkload work, const std::string& field, MeshSpec mesh, const Pod& pod,
                        InputFiles& files, Notices& notices) {
  Architecture model = within(field, [&] { return read_model(work, files, notices); });
  if (work.has_teacher() || work.has_teacher_override())
    within(field, [&] { read_teacher(work, model, files, notices); });
  within(field, [&] { complete_workload(work, model, pod.device.chip(), notices); });
  Placement placement = place_on_mesh(mesh, default_mesh(work, model, pod.fabric.devices_per_slice()), pod, notices);
  within(field, [&] { check_has_experts(model, placement); });
  warn_of_mesh(within(field, [&] { return place_step(work, model, placement, pod); }), notices);
  return {std::move(work), mesh.mesh(), std::move(model), std::move(placement)};
}

// The draft has the served model's types, unless its own checkpoint gives others.
serving::Draft read_draft_model(std::string& name, const PlacedModel& served, InputFiles& files, Notices& notices) {
  serving::Draft draft{.choice = served.work.choice()};
  draft.choice.clear_images();
  auto& entries = *draft.choice.mutable_quantisation();
  if (lower_case(name) == "mtp") {
    entries.erase(std::remove_if(entries.begin(), entries.end(), [](const auto& own) { return !own.layers().empty(); }),
                  entries.end());
    draft.model = multi_token_module(served.model);
    return draft;
  }
  TransformerWorkload own;
  own.set_phase(TransformerWorkload::FORWARD);
  own.mutable_choice()->set_model(name);
  draft.model = read_model(own, files, notices);
  if (draft.model.encoder())
    throw InputError("", fmt::format("{} is an encoder, and drafts nothing", name), "name a small decoder");
  name = own.choice().model();
  entries = own.choice().quantisation();
  return draft;
}

TransformerWorkload decode_step_of(const ModelChoice& choice) {
  TransformerWorkload step;
  *step.mutable_choice() = choice;
  step.set_phase(TransformerWorkload::DECODE);
  step.set_batch(1);
  return step;
}

}  // namespace podsim
