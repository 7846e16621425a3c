#include "scenarios/input/model_configs/checkpoint.h"

#include <fmt/format.h>

#include <cmath>

#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "models/workloads/transformer/architecture.h"
#include "models/workloads/transformer/lower_transformer.h"
#include "scenarios/input/model_configs/hugging_face.h"
#include "scenarios/input/model_configs/safetensors.h"
#include "scenarios/input/model_configs/stored_types.h"

namespace podsim {
namespace {

namespace fs = std::filesystem;

// A name on the Hugging Face Hub looks like a path, but is none.
fs::path config_path(const std::string& name, InputFiles& files) {
  std::error_code ignored;
  if (!files.has(name + "/config.json") && files.has(name + "/adapter_config.json"))
    throw InputError("", "this folder holds only adapters",
                     "name their base model, and give `lora_rank` to train them");
  if (fs::is_directory(files.locate(name), ignored)) return fs::path(name) / "config.json";
  if (files.has(name) || name.ends_with(".json")) return name;
  std::vector<std::string> presets;
  for (const Architecture& preset : model_presets().models()) presets.push_back(preset.name());
  throw InputError("", fmt::format("there is no file {}", in_quotes(name)),
                   "podsim downloads nothing; give a folder with the checkpoint's JSON files, or a preset of `podsim "
                   "models`\n  " +
                       suggest(fs::path(name).filename().string(), presets));
}

// The files beside a config are its own only if it has its usual name.
bool has_own_folder(const fs::path& path) { return path.filename() == "config.json"; }

// ModelOpt's own file goes before the config, which says less. Early releases of GPTQ and AWQ wrote only a separate
// file.
std::optional<Document> find_quantisation(const TextConfig& config, const fs::path& path, InputFiles& files) {
  const auto beside = [&](const char* name) -> std::optional<Document> {
    const fs::path own = path.parent_path() / name;
    if (!has_own_folder(path) || !files.has(own.string())) return std::nullopt;
    const Document whole = files.read_document(own.string());
    return whole.nearest("quantization");
  };
  if (auto found = beside("hf_quant_config.json")) return found;
  for (const Document* part : {&config.whole(), &config.own()}) {
    for (const char* key : {"quantization_config", "compression_config"}) {
      if (const Document* found = part->find(key); found != nullptr && !found->items.empty()) return *found;
    }
  }
  if (auto found = beside("quantize_config.json")) return found;
  return beside("quant_config.json");
}

// An index counts all parts of a checkpoint, each in the type that it is stored in.
double most_bytes_in_index(const TextConfig& config, Architecture model, ModelChoice choice, const StoredSize& index) {
  ConfigKeys keys(config.whole());
  if (keys.word("dtype torch_dtype") == "float32") choice.set_weights(F32);
  if (index.has_head) model.set_tied_embedding(false);
  if (!index.has_other_parts) return all_weight_bytes(model, choice);
  const bool has_tower = config.is_nested() || keys.find("vision_config") != nullptr;
  if (keys.find("audio_config") != nullptr || (has_tower && !model.has_vision())) return HUGE_VAL;
  choice.set_images(model.has_vision() ? 1 : 0);
  model.set_layers(model.layers() + model.mtp_layers());
  return all_weight_bytes(model, choice);
}

void check_size(const TextConfig& config, const Architecture& model, const fs::path& folder, InputFiles& files,
                CheckpointTypes& types) {
  constexpr double kTolerance = 0.03;
  const std::optional<StoredSize> stored = stored_size(folder.string(), model, files);
  if (!stored) return;
  ModelChoice choice;
  choice.mutable_quantisation()->Add(types.quantisation.begin(), types.quantisation.end());
  const double computed = all_weight_bytes(model, choice);
  const double most = stored->is_of_index ? most_bytes_in_index(config, model, choice, *stored) : computed;
  if (stored->bytes >= computed * (1 - kTolerance) && stored->bytes <= most * (1 + kTolerance)) return;
  types.notices.warn("checkpoint_size",
                     fmt::format("by its config the model's weights take {}, but its safetensors files hold {}; if "
                                 "those are right, give the types as `weights` or `quantisation`",
                                 format_bytes(computed), format_bytes(stored->bytes)));
}

}  // namespace

std::shared_ptr<const Checkpoint> read_checkpoint(const std::string& name, InputFiles& files) {
  const fs::path path = config_path(name, files);
  return files.parse_once(path.string(), [&] {
    const Document whole = files.read_document(path.string());
    const TextConfig config(whole);
    Checkpoint checkpoint;
    checkpoint.model = read_hugging_face_config(config, checkpoint.notices);
    if (const Document* length = config.own().find("max_position_embeddings"); length != nullptr && !is_off(*length))
      checkpoint.length = count_of(*length);
    checkpoint.has_encoders = whole.find("vision_config") != nullptr || whole.find("audio_config") != nullptr;
    return checkpoint;
  });
}

std::shared_ptr<const CheckpointTypes> read_checkpoint_types(const std::string& name, InputFiles& files) {
  const fs::path path = config_path(name, files);
  return files.parse_once(path.string(), [&] {
    const Document whole = files.read_document(path.string());
    const TextConfig config(whole);
    Notices unheard;
    Architecture model = read_hugging_face_config(config, unheard);
    CheckpointTypes types;
    try {
      complete_architecture(model);
    } catch (const InputError&) {
      if (!find_quantisation(config, path, files)) return types;  // An override may yet complete it.
      throw;
    }
    if (const std::optional<Document> found = find_quantisation(config, path, files)) {
      const QuantisationConfig quantised(*found, types.notices);
      types.quantisation = stored_types(quantised, config, model, types.notices);
      types.kv_cache = quantised.kv_cache();
    }
    if (has_own_folder(path)) check_size(config, model, path.parent_path(), files, types);
    return types;
  });
}

}  // namespace podsim
