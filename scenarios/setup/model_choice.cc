#include "scenarios/setup/model_choice.h"

#include <fmt/format.h>

#include "engine/base/text.h"
#include "models/workloads/transformer/architecture.h"
#include "models/workloads/transformer/resolve_step.h"
#include "models/workloads/transformer/workload_defaults.h"
#include "scenarios/input/model_configs/hugging_face.h"
#include "scenarios/setup/system.h"

namespace podsim {
namespace {

// A model's folder stands for its config. A name on the Hugging Face Hub looks like a path, but is none.
std::string config_path(const std::string& name, InputFiles& files) {
  const std::filesystem::path path = files.locate(name);
  if (std::filesystem::is_directory(path)) return name + "/config.json";
  if (files.has(name) || path.extension() == ".json") return name;
  throw InputError(
      "", fmt::format("there is no file {}", in_quotes(name)),
      "podsim downloads nothing; give the path of the model's config.json, or a preset of `podsim models`");
}

// Training starts from weights in full, whatever type a checkpoint was published in.
Architecture read_model(ModelChoice& choice, bool trains, InputFiles& files, Notices& notices) {
  if (!choice.has_model() && !choice.has_override())
    throw InputError("", "`model` is missing", "name a preset, such as llama3-70b, or the path of a config.json");
  Architecture model;
  model.set_name(choice.has_model() ? choice.model() : "the model");
  within("model", [&] {
    if (is_file_name(choice.model())) {
      const std::string path = config_path(choice.model(), files);
      const auto config = files.parse_once(
          path, [&] { return parse_document(files.read_text(path, kLargestDocument), files.locate(path).string()); });
      model.MergeFrom(read_hugging_face_config(*config, notices));
      if (!trains) read_quantisation(*config, choice, notices);
    } else if (choice.has_model()) {
      model = find_model(choice.model());
    }
  });
  const Architecture& changes = choice.override();
  if (!changes.pattern().empty()) {
    model.clear_pattern();
    model.clear_global_every();
    model.clear_dense_layers();
  }
  model.MergeFrom(changes);
  within(choice.has_override() ? "override" : "model", [&] { complete_architecture(model); });
  return model;
}

// As a model of its own, it has one copy of the vocabulary.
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
  Architecture model = within(field, [&] {
    return read_model(*work.mutable_choice(), work.phase() == TransformerWorkload::TRAIN, files, notices);
  });
  within(field, [&] { complete_workload(work, model, pod.device.chip(), notices); });
  Placement placement = place_on_mesh(mesh, default_mesh(work, model, pod.fabric.devices_per_slice()), pod, notices);
  within(field, [&] { check_has_experts(model, placement); });
  warn_of_mesh(within(field, [&] { return place_step(work, model, placement, pod); }), notices);
  return {std::move(work), mesh.mesh(), std::move(model), std::move(placement)};
}

Architecture read_draft_model(const std::string& name, const Architecture& served, InputFiles& files,
                              Notices& notices) {
  if (lower_case(name) == "mtp") return multi_token_module(served);
  ModelChoice choice;
  choice.set_model(name);
  Architecture draft = read_model(choice, false, files, notices);
  if (draft.encoder())
    throw InputError("", fmt::format("{} is an encoder, and drafts nothing", name), "name a small decoder");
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
