#include "scenarios/input/model_configs/hugging_face.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/text.h"
#include "scenarios/input/message_reader.h"
#include "scenarios/input/model_configs/hugging_face_layers.h"

namespace podsim {
namespace {

const Document& known(std::string_view part) {
  static const Document all = parse_embedded_document({
#include "scenarios/input/model_configs/hugging_face.inc"
  });
  return *all.find(part);
}

// "qwen3_vl_text" and "Qwen3VLForConditionalGeneration" both give that of qwen3_vl.
std::string family_key(std::string_view name) {
  for (const std::string_view suffix : {"For", "LMHead", "Model"}) name = name.substr(0, name.find(suffix));
  const std::string key = spelling_key(name);
  return key.ends_with("text") ? key.substr(0, key.size() - 4) : key;
}

const Document& find_family(const Document& config, const Document& whole) {
  std::vector<const Document*> names;
  for (const Document* part : {&config, &whole}) {
    if (const Document* type = part->find("model_type"); type != nullptr && !type->text.empty()) names.push_back(type);
    for (const Document& name : part->nearest("architectures").items) {
      if (name.key.empty()) names.push_back(&name);
    }
  }
  std::vector<std::string> types;
  for (const Document* name : names) {
    types.clear();
    for (const Document& family : known("families").items) {
      for (const std::string_view type : split(family.find("types")->text, ' ')) {
        if (family_key(type) == family_key(name->text)) return family;
        types.emplace_back(type);
      }
    }
  }
  const std::string way_out = "for another architecture, leave out `model` and give its sizes under `override`";
  if (names.empty()) throw config.error("this config has no `model_type`", way_out);
  throw names.front()->error(fmt::format("podsim does not know the architecture {}", in_quotes(names.front()->text)),
                             suggest(names.front()->text, types) + "\n  " + way_out);
}

// Some configs give a size once for each layer.
Document one_value(const Document& value) {
  const auto differs = [&](const Document& item) { return item.text != value.items.front().text; };
  if (value.kind != Document::Kind::kList || value.items.empty()) return value;
  if (std::ranges::none_of(value.items, differs)) return value.items.front();
  throw value.error(fmt::format("podsim cannot model layers that differ in `{}`", value.key), "give one value for all");
}

Architecture read_sizes(ConfigKeys& keys, const Document& family) {
  Document fields = *family.find("model");
  for (const Document& size : known("sizes").items) {
    const Document* value = keys.find(size.text);
    if (value == nullptr || value->text == "auto") continue;
    if (!is_off(*value) || value->text != "0") fields.set(size.key, one_value(*value));
  }
  Architecture model;
  read_message(fields, model);
  return model;
}

int factor_of(const Document& family, const char* name) {
  return family.find(name) == nullptr ? 0 : count_of(*family.find(name));
}

int capped_product(int a, int b) { return static_cast<int>(std::min<std::int64_t>(std::int64_t{a} * b, 1 << 30)); }

void read_attention(ConfigKeys& keys, const Document& family, Architecture& model) {
  if (const auto unrotated = keys.count("qk_nope_head_dim"); model.kv_rank() > 0)
    model.set_head_dim(unrotated.value_or(0) + std::min(model.rotary_dim(), 1 << 29));
  if (keys.flag("multi_query") && !keys.flag("new_decoder_architecture")) model.set_kv_heads(1);
  if (keys.word("use_bidirectional_attention") == "true" || keys.word("use_bidirectional_attention") == "all")
    model.set_bidirectional(true);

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
    ConfigKeys own;
    own.add(*linear);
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

void account_for_keys(const ConfigKeys& keys, Notices& notices) {
  std::vector<std::string> unknown;
  for (const Document* value : keys.unread()) {
    const std::string key = lower_case(value->key);
    if (is_off(*value) || matches(key, known("harmless").text)) continue;
    if (matches(key, known("sizing").text)) {
      throw InputError(value->key_place.location(),
                       fmt::format("podsim cannot model `{}`, which may change the cost", printable(value->key)),
                       "to run the model without it, remove the key from a copy of the config");
    }
    unknown.push_back(printable(value->key));
  }
  if (!unknown.empty())
    notices.warn("unknown_keys", "these keys of the config are unknown, and taken to cost nothing: " + join(unknown));
  std::vector<std::string> defaults;
  for (const Document* value : keys.used_defaults()) {
    if (matches(value->key, "*head* *size sliding_window")) defaults.push_back(value->key + " " + value->text);
  }
  if (!defaults.empty())
    notices.warn("default_sizes", "the config leaves these sizes to its family's defaults: " + join(defaults));
}

}  // namespace

Architecture read_hugging_face_config(const Document& whole, Notices& notices) {
  const Document* config = &whole;
  for (const char* part : {"thinker_config", "text_config", "llm_config", "language_config"}) {
    if (const Document* inner = config->find(part); inner != nullptr && !inner->items.empty()) config = inner;
  }
  const Document& family = find_family(*config, whole);
  ConfigKeys keys;
  keys.add(*config);
  if (const Document* tied = whole.find("tie_word_embeddings")) keys.add({.items = {*tied}});
  if (const Document* defaults = family.find("defaults")) keys.add_defaults(*defaults);
  if (whole.find("vision_config") != nullptr || whole.find("audio_config") != nullptr)
    notices.warn("encoder_left_out",
                 "only the config's text model is simulated, without its encoders of images or sound");

  Architecture model = read_sizes(keys, family);
  if (const int d_ff = capped_product(factor_of(family, "mlp_factor"), model.d_model()); d_ff > 0 && !model.has_d_ff())
    model.set_d_ff(d_ff);
  if (keys.flag("is_encoder_decoder")) {
    model.set_gated_mlp(keys.word("feed_forward_proj").starts_with("gated"));
    model.set_encoder_layers(keys.count("num_layers").value_or(model.layers()));
  }
  read_attention(keys, family, model);
  read_states(keys, model);
  read_experts(keys, model);
  placed_in(*config, [&] { check_message(model); });
  read_layers(keys, model);
  if (model.layers() == 0) model.clear_layers();
  account_for_keys(keys, notices);
  return model;
}

void read_quantisation(const Document& whole, ModelChoice& choice, Notices& notices) {
  const Document* config = whole.find("quantization_config");
  if (config == nullptr) config = whole.nearest("text_config").find("quantization_config");
  if (config == nullptr || config->items.empty() || choice.has_weights()) return;
  ConfigKeys keys;
  keys.add(config->nearest("config_groups.group_0.weights"));
  keys.add(*config);
  const std::string method = keys.word("quant_algo quant_method");
  const bool is_float = keys.word("type") == "float" || matches(method, "*fp4* *fp8*");
  const int bits =
      keys.count("bits num_bits w_bit").value_or(matches(method, "*fp4*") || keys.flag("load_in_4bit") ? 4 : 0);
  if (bits != 4 && bits != 8 && !matches(method, "*fp8*") && !keys.flag("load_in_8bit")) {
    throw config->error("podsim cannot tell the type of the weights from this `quantization_config`",
                        "give it in the scenario as `weights`, such as int4");
  }
  const DataType type = bits == 4 ? (is_float ? FP4 : INT4) : (is_float ? FP8 : INT8);
  // A checkpoint that spares attention, as GPT-OSS and Kimi K2 do, has quantised only its routed experts.
  const Document* spared = keys.list("modules_to_not_convert ignore");
  const bool spares_attention =
      spared != nullptr && std::ranges::any_of(spared->items, [](const Document& module) {
        return matches(module.text, "*self_attn*") && module.text.find('*') != std::string::npos;
      });
  if (spares_attention && choice.has_expert_weights()) return;
  spares_attention ? choice.set_expert_weights(type) : choice.set_weights(type);
  notices.note("quantised_by_config",
               fmt::format("`{}` is {}, as the config's quantization_config says",
                           spares_attention ? "expert_weights" : "weights", lower_case(DataType_Name(type))));
}

}  // namespace podsim
