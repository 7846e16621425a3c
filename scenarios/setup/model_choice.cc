#include "scenarios/setup/model_choice.h"

#include <fmt/format.h>

#include "models/workloads/transformer/architecture.h"
#include "scenarios/input/hugging_face.h"
#include "scenarios/setup/system.h"

namespace podsim {
namespace {

Architecture read_model(const ModelChoice& choice, InputFiles& files, Warnings& warnings) {
  if (!choice.has_model() && !choice.has_override())
    throw InputError("", "`model` is missing", "name a preset, such as llama3-70b, or the path of a config.json");
  Architecture model;
  model.set_name(choice.has_model() ? choice.model() : "the model");
  within("model", [&] {
    if (is_file_name(choice.model())) {
      const auto config = files.parse_once(choice.model(), [&] {
        return parse_document(files.read_text(choice.model(), kLargestDocument), files.locate(choice.model()).string());
      });
      model.MergeFrom(read_hugging_face_config(*config));
      if (config->find("quantization_config") != nullptr && !choice.has_weights())
        warnings.add("the config's `quantization_config` is not read; give the stored type as `weights`, such as int4");
    } else if (choice.has_model()) {
      model = find_model(choice.model());
    }
  });
  model.MergeFrom(choice.override());
  within(choice.has_override() ? "override" : "model", [&] { complete_architecture(model); });
  return model;
}

}  // namespace

PlacedModel place_model(TransformerWorkload work, const std::string& field, MeshSpec mesh, const Pod& pod,
                        InputFiles& files, Warnings& warnings) {
  Architecture model = within(field, [&] { return read_model(work.choice(), files, warnings); });
  within(field, [&] { complete_workload(work, model, pod.device.chip(), warnings); });
  if (!mesh.has_mesh()) {
    mesh.set_mesh(default_mesh(work, model, pod.fabric.devices_per_slice()));
    if (pod.fabric.devices_per_slice() > 1) warnings.add(fmt::format("no `mesh` is given, so it is {}", mesh.mesh()));
  }
  Placement placement(pod.fabric, mesh, warnings);
  check_mesh_axes(placement);
  warn_of_idle_switches(work, placement, warnings);
  return {std::move(work), mesh.mesh(), std::move(model), std::move(placement)};
}

Architecture read_draft_model(const std::string& name, InputFiles& files, Warnings& warnings) {
  ModelChoice choice;
  choice.set_model(name);
  Architecture draft = read_model(choice, files, warnings);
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
