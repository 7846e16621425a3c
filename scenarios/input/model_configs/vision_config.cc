#include "scenarios/input/model_configs/vision_config.h"

#include <algorithm>
#include <cmath>

#include "scenarios/input/message_reader.h"
#include "scenarios/input/model_configs/families.h"

namespace podsim {
namespace {

using Vision = Architecture::Vision;

// What an image is taken to be where the model keeps its size.
constexpr double kUsualSide = 1024;
constexpr int kLargestLlamaTiles = 17;  // With the thumbnail.

int capped(double count) { return static_cast<int>(std::clamp(count, 0.0, 1e9)); }

class TowerReader {
 public:
  TowerReader(const Document& whole, const Document& own, const Document& kind)
      : kind_(kind.key), outer_(whole), keys_(own) {
    keys_.add_defaults(*kind.find("defaults"));
  }

  Vision read() {
    vision_.set_layers(capped(size("depth num_hidden_layers")));
    vision_.set_d_model(capped(size("hidden_size")));
    vision_.set_heads(capped(size("num_heads num_attention_heads")));
    vision_.set_d_ff(capped(size("intermediate_size")));
    vision_.set_patch_values(
        capped(square("patch_size") * size("in_channels num_channels") * size("temporal_patch_size")));
    if (kind_ == "gemma3") read_gemma3();
    if (kind_ == "gemma4") read_gemma4();
    if (kind_ == "llama4") read_llama4();
    if (kind_.starts_with("qwen")) read_qwen();
    return vision_;
  }

 private:
  double size(const char* names) { return std::max(1, keys_.count(names).value_or(1)); }
  double square(const char* names) { return size(names) * size(names); }
  double patches_in(double side) { return std::pow(std::floor(side / size("patch_size")), 2); }

  void read_gemma3() {
    vision_.set_patches(capped(patches_in(size("image_size"))));
    const int tokens = std::clamp(outer_.count("mm_tokens_per_image").value_or(256), 1, std::max(1, vision_.patches()));
    vision_.set_pooling(vision_.patches() / tokens);
  }

  void read_gemma4() {
    vision_.set_gated_mlp(true);
    vision_.set_pooling(capped(square("pooling_kernel_size")));
    const double tokens = outer_.count("vision_soft_tokens_per_image").value_or(280);
    vision_.set_patches(capped(tokens * vision_.pooling()));
  }

  void read_llama4() {
    vision_.set_patches(capped(patches_in(size("image_size")) + 1));  // With its class token.
    vision_.set_tiles(kLargestLlamaTiles);
    vision_.set_any_size(true);
    vision_.set_pooling(capped(std::round(std::pow(keys_.number("pixel_shuffle_ratio").value_or(1), -2))));
    vision_.set_concatenates(true);
    for (const char* width : {"projector_input_dim", "projector_output_dim"})
      vision_.add_projector(capped(size(width)));
  }

  void read_qwen() {
    vision_.set_patches(capped(patches_in(kUsualSide)));
    vision_.set_any_size(true);
    vision_.set_pooling(capped(square("spatial_merge_size")));
    vision_.set_concatenates(true);
    vision_.add_projector(capped(size("hidden_size") * vision_.pooling()));
    if (const Document* taps = keys_.list("deepstack_visual_indexes"); taps != nullptr && kind_ == "qwen3_vl")
      vision_.set_taps(static_cast<int>(taps->items.size()));
  }

  std::string kind_;
  ConfigKeys outer_;
  ConfigKeys keys_;
  Vision vision_;
};

}  // namespace

std::optional<Vision> read_vision_config(const Document& whole) {
  const Document* thinker = whole.find("thinker_config");
  const Document* own = (thinker != nullptr ? *thinker : whole).find("vision_config");
  if (own == nullptr || own->kind != Document::Kind::kMap) return std::nullopt;
  for (const Document& kind : hugging_face_facts("towers").items) {
    if (!matches(whole.nearest("model_type").text, kind.find("types")->text)) continue;
    Vision vision = TowerReader(whole, *own, kind).read();
    placed_in(*own, [&] { check_message(vision); });
    return vision;
  }
  return std::nullopt;
}

}  // namespace podsim
