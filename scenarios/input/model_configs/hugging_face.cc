#include "scenarios/input/model_configs/hugging_face.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/text.h"
#include "scenarios/input/message_reader.h"
#include "scenarios/input/model_configs/hugging_face_layers.h"
#include "scenarios/input/model_configs/vision_config.h"

namespace podsim {
namespace {

// Some configs give a size once for each layer.
Document one_value(const Document& value) {
  const auto differs = [&](const Document& item) { return item.text != value.items.front().text; };
  if (value.kind != Document::Kind::kList || value.items.empty()) return value;
  if (std::ranges::none_of(value.items, differs)) return value.items.front();
  throw value.error(fmt::format("podsim cannot model layers that differ in `{}`", value.key), "give one value for all");
}

Architecture read_sizes(ConfigKeys& keys, const Document& family) {
  Document fields = *family.find("model");
  for (const Document& size : hugging_face_facts("sizes").items) {
    const Document* value = keys.find(size.text);
    if (value != nullptr && value->text != "auto" && value->text != "0") fields.set(size.key, one_value(*value));
  }
  Architecture model;
  read_message(fields, model);
  return model;
}

int factor_of(const Document& family, const char* name) {
  return family.find(name) == nullptr ? 0 : count_of(*family.find(name));
}

void read_attention(ConfigKeys& keys, const Document& family, Architecture& model) {
  if (const auto unrotated = keys.count("qk_nope_head_dim"); model.kv_rank() > 0)
    model.set_head_dim(unrotated.value_or(0) + std::min(model.rotary_dim(), 1 << 29));
  if (model.kv_rank() > 0 && !model.has_value_dim())
    model.set_value_dim(std::max(1, model.d_model() / std::max(1, model.heads())));
  if (keys.find("attention_k_eq_v") != nullptr && !model.global_shares_kv()) model.clear_global_kv_heads();
  if (keys.flag("multi_query") && !keys.flag("new_decoder_architecture")) model.set_kv_heads(1);
  if (keys.word("use_bidirectional_attention") == "true" || keys.word("use_bidirectional_attention") == "all") {
    model.set_bidirectional(true);
    model.set_encoder(model.tied_embedding());  // As in EmbeddingGemma. One with a head of its own predicts tokens.
  }

  // MiMo's windowed layers have more KV heads than its global ones.
  const int local_kv_heads = keys.count("swa_num_key_value_heads")
                                 .value_or(capped_product(factor_of(family, "local_kv_factor"), model.kv_heads()));
  if (local_kv_heads > 0) {
    model.set_global_kv_heads(model.kv_heads());
    model.set_kv_heads(local_kv_heads);
  }
  for (const auto& [key, size] : {std::pair("swa_num_attention_heads", model.heads()),
                                  {"swa_head_dim", model.head_dim()},
                                  {"swa_v_head_dim", model.value_dim()}}) {
    if (keys.count(key).value_or(size) != size)
      throw keys.find(key)->error(fmt::format("podsim cannot model a `{}` of its own", key),
                                  fmt::format("give {}", size));
  }
}

void read_states(ConfigKeys& keys, Architecture& model) {
  if (const Document* linear = keys.find("linear_attn_config")) {
    ConfigKeys own(*linear);
    Architecture::State& state = *model.mutable_delta_net();
    if (const auto heads = own.count("num_heads")) state.set_heads(*heads);
    if (const auto size = own.count("head_dim")) state.set_key_dim(*size);
    if (state.has_key_dim()) state.set_value_dim(state.key_dim());
    state.set_convolution(own.count("short_conv_kernel_size").value_or(state.convolution()));
    if (own.flag("use_full_rank_gate")) state.set_low_rank_gate(false);
  }
  if (keys.flag("use_full_rank_gate")) model.mutable_delta_net()->set_low_rank_gate(false);
  if (!model.has_mamba()) return;
  // A pure Mamba calls its heads as attention does.
  Architecture::State& mamba = *model.mutable_mamba();
  if (!mamba.has_heads()) mamba.set_heads(model.heads());
  const int inner = capped_product(keys.count("mamba_expand expand").value_or(2), model.d_model());
  if (!mamba.has_value_dim()) mamba.set_value_dim(inner / std::max(1, mamba.heads()));
}

void read_experts(ConfigKeys& keys, Architecture& model) {
  const Document* shared = keys.find("n_shared_experts num_shared_experts num_shared_expert moe_num_shared_experts");
  const bool is_beside_mlp = keys.flag("enable_moe_block");
  if (model.experts() == 1 || (keys.is_given("enable_moe_block") && !is_beside_mlp)) model.clear_experts();
  if (model.experts() == 0) {
    if (model.has_shared_d_ff()) model.set_d_ff(model.shared_d_ff());  // Granite keeps only that MLP.
    model.clear_shared_d_ff();
    return;
  }
  if (!model.has_expert_d_ff()) model.set_expert_d_ff(keys.count("intermediate_size").value_or(model.d_ff()));
  if (is_beside_mlp) model.set_shared_d_ff(model.d_ff());
  if (shared != nullptr && !model.has_shared_d_ff())
    model.set_shared_d_ff(capped_product(count_of(one_value(*shared)), model.expert_d_ff()));
}

Architecture read_text_model(ConfigKeys& keys, const TextConfig& config) {
  const Document& family = config.family();
  Architecture model = read_sizes(keys, family);
  const int factor = keys.count("expansion_ratio").value_or(factor_of(family, "mlp_factor"));
  if (const int d_ff = capped_product(factor, model.d_model()); d_ff > 0 && !model.has_d_ff()) model.set_d_ff(d_ff);
  if (keys.flag("is_encoder_decoder")) {
    model.set_gated_mlp(keys.word("feed_forward_proj").starts_with("gated"));
    model.set_encoder_layers(keys.count("num_layers").value_or(model.layers()));
  }
  read_attention(keys, family, model);
  read_states(keys, model);
  read_experts(keys, model);
  placed_in(config.own(), [&] { check_message(model); });
  read_layers(keys, model);
  if (model.layers() == 0) model.clear_layers();
  return model;
}

bool is_harmless(const Document& value) {
  return is_off(value) || matches(lower_case(value.key), hugging_face_facts("harmless").text);
}

// podsim models a family with its class's defaults. So a key that it does not read is safe only at its default.
void account_for_unread(const ConfigKeys& keys, const TextConfig& config, Notices& notices) {
  std::vector<std::string> unknown;
  for (const Document* value : keys.unread()) {
    const Document* usual = config.default_of(value->key);
    if (is_harmless(*value) || (usual != nullptr && usual->to_yaml() == value->to_yaml())) continue;
    if (config.class_reads(value->key)) {
      throw InputError(value->key_place.location(),
                       fmt::format("podsim cannot model `{}`, which may change the cost", printable(value->key)),
                       "to run the model without it, remove the key from a copy of the config");
    }
    unknown.push_back(printable(value->key));
  }
  if (!unknown.empty()) {
    notices.warn(
        "unknown_keys",
        "the model comes with code of its own, and these keys are taken to cost nothing in it: " + join(unknown));
  }
}

// A key that the class never reads is worth a warning only if it would make another model in another family.
void account_for_ignored(const TextConfig& config, Architecture model, Notices& notices) {
  std::vector<std::string> ignored;
  for (const Document& value : config.own().items) {
    if (!config.class_reads(value.key) && !is_harmless(value)) ignored.push_back(printable(value.key));
  }
  if (ignored.empty()) return;
  bool would_matter = true;
  try {
    ConfigKeys all = config.keys(false);
    Architecture other = read_text_model(all, config);
    for (Architecture* each : {&model, &other}) complete_architecture(*each);
    would_matter = count_parameters(other) != count_parameters(model) || layers_of(other) != layers_of(model);
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): they make no model at all.
  }
  notices.add({"keys_not_read", would_matter ? Notices::Level::kWarning : Notices::Level::kNote,
               "transformers does not read these keys for this family, so they count for nothing: " + join(ignored)});
}

// transformers leaves sizes out of a nested config, but not of a whole one.
void account_for_defaults(const TextConfig& config, const Architecture& model, Notices& notices) {
  std::vector<std::string> defaults;
  for (const Document& size : hugging_face_facts("sizes").items) {
    if (!matches(size.key, "layers d_model heads d_ff vocab experts")) continue;
    const auto has_experts = [](const auto& same) {
      return std::ranges::count(same.blocks(), Architecture::EXPERTS) > 0;
    };
    if (size.key == "experts" && !model.pattern().empty() && std::ranges::none_of(model.pattern(), has_experts))
      continue;
    ConfigKeys keys = config.keys(false);
    if (const Document* value = keys.find(size.text); value != nullptr && !keys.is_given(size.text) && !is_off(*value))
      defaults.push_back(value->key + " " + value->text);
  }
  if (defaults.empty()) return;
  notices.add({"default_sizes", config.is_nested() ? Notices::Level::kNote : Notices::Level::kWarning,
               "the config leaves these sizes to its class's defaults: " + join(defaults)});
}

}  // namespace

Architecture read_hugging_face_config(const TextConfig& config, Notices& notices) {
  ConfigKeys keys = config.keys(config.has_known_class());
  Architecture model = read_text_model(keys, config);
  account_for_unread(keys, config, notices);
  if (config.has_known_class()) account_for_ignored(config, model, notices);
  account_for_defaults(config, model, notices);
  if (const auto vision = read_vision_config(config.whole())) *model.mutable_vision() = *vision;
  return model;
}

}  // namespace podsim
