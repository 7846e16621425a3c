#include "scenarios/input/model_configs/safetensors.h"

#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "engine/base/text.h"
#include "scenarios/input/model_configs/families.h"

namespace podsim {
namespace {

using Json = nlohmann::json;

constexpr std::uint64_t kLargestHeader = 100'000'000;  // The format's own limit.

// Some checkpoints number their modules for multi-token prediction after the last layer.
bool is_of_text_model(const std::string& tensor, const Architecture& model) {
  if (matches(tensor, hugging_face_facts("other_tensors").text)) return false;
  const std::vector<std::string_view> parts = split(tensor, '.');
  const auto stack = std::ranges::find(parts, "layers");
  return parts.end() - stack < 2 || to_integer(stack[1]) < model.layers();
}

// A file begins with the length of its header, in 8 bytes. One that Git LFS has not fetched has none.
Json header_of(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::uint64_t length = 0;
  for (int byte = 0; byte < 8; ++byte) length |= static_cast<std::uint64_t>(file.get() & 0xff) << 8 * byte;
  if (!file || length > kLargestHeader) return {};
  std::string text(length, ' ');
  file.read(text.data(), static_cast<std::streamsize>(length));
  return Json::parse(text, nullptr, false);
}

std::optional<StoredSize> size_by_headers(const std::set<std::string>& shards, const std::filesystem::path& folder,
                                          const Architecture& model) {
  StoredSize size;
  for (const std::string& shard : shards) {
    const std::filesystem::path path = folder / std::filesystem::path(shard).filename();
    std::error_code ignored;
    const Json header = std::filesystem::is_regular_file(path, ignored) ? header_of(path) : Json();
    if (!header.is_object()) return std::nullopt;
    for (const auto& [name, tensor] : header.items()) {
      if (name == "__metadata__" || !is_of_text_model(name, model)) continue;
      if (model.tied_embedding() && name.ends_with("lm_head.weight")) continue;
      const Json& offsets = tensor.at("data_offsets");
      const bool is_narrowed = tensor.at("dtype") == "F32" && name.ends_with(".weight");
      size.bytes += (offsets.at(1).get<double>() - offsets.at(0).get<double>()) / (is_narrowed ? 2 : 1);
    }
  }
  return size;
}

}  // namespace

std::optional<StoredSize> stored_size(const std::string& folder, const Architecture& model, InputFiles& files) {
  const std::string name = (std::filesystem::path(folder) / "model.safetensors.index.json").string();
  try {
    if (!files.has(name)) return size_by_headers({"model.safetensors"}, files.locate(folder), model);
    const Json index = Json::parse(files.read_text(name, kLargestDocument));
    const Json tensors = index.value("weight_map", Json::object());
    std::set<std::string> shards;
    StoredSize whole{.is_of_index = true, .has_other_parts = tensors.empty()};
    for (const auto& [tensor, shard] : tensors.items()) {
      shards.insert(shard.get<std::string>());
      whole.has_other_parts = whole.has_other_parts || !is_of_text_model(tensor, model);
      whole.has_head = whole.has_head || tensor.ends_with("lm_head.weight");
    }
    if (const auto size = shards.empty() ? std::nullopt : size_by_headers(shards, files.locate(folder), model))
      return size;
    whole.bytes = index.at("metadata").at("total_size").get<double>();
    return whole;
  } catch (const Json::exception&) {
    return std::nullopt;  // The size only checks the config, which alone gives the result.
  }
}

}  // namespace podsim
