#include "scenarios/input/hugging_face.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "scenarios/input/message_reader.h"

namespace podsim {
namespace {

// What a family's code does without its config saying so, as YAML for an Architecture.
constexpr std::pair<std::string_view, const char*> kFamilies[] = {
    {"llama mistral mixtral qwen2 deepseek_v2 deepseek_v3", "{gated_mlp: true}"},
    {"qwen3 qwen3_moe", "{gated_mlp: true, qk_norm: true}"},
    {"gpt_oss", "{gated_mlp: true, global_every: 2}"},
    {"llama4 llama4_text", "{gated_mlp: true, chunked: true, window: 8192, global_every: 4, head_dim: 128}"},
    {"gemma", "{gated_mlp: true, tied_embedding: true, head_dim: 256}"},
    {"gemma2",
     "{post_norm: true, gated_mlp: true, tied_embedding: true, heads: 8, kv_heads: 4, head_dim: 256, window: 4096, "
     "global_every: 2}"},
    {"gemma3 gemma3_text gemma4 gemma4_text",
     "{qk_norm: true, post_norm: true, gated_mlp: true, tied_embedding: true, heads: 8, kv_heads: 4, head_dim: 256, "
     "window: 4096, "
     "vocab: 262208, global_every: 6}"},
    {"gpt2", "{tied_embedding: true}"},
    {"gptj", "{parallel_block: true}"},
    {"bert", "{encoder: true, bidirectional: true, tied_embedding: true}"},
    {"clip clip_text_model", "{encoder: true, tied_embedding: true}"},
    {"t5", "{tied_embedding: true}"}};

// An Architecture's field, and the keys that give it; the first that is present counts.
constexpr std::pair<const char*, std::string_view> kKeys[] = {
    {"layers", "num_hidden_layers n_layer num_decoder_layers num_layers"},
    {"d_model", "hidden_size n_embd d_model"},
    {"heads", "num_attention_heads n_head num_heads"},
    {"kv_heads", "num_key_value_heads"},
    {"head_dim", "head_dim d_kv"},
    {"d_ff", "intermediate_size_mlp intermediate_size n_inner d_ff"},
    {"vocab", "vocab_size"},
    {"tied_embedding", "tie_word_embeddings"},
    {"window", "attention_chunk_size sliding_window"},
    {"global_every", "sliding_window_pattern"},
    {"global_head_dim", "global_head_dim"},
    {"global_kv_heads", "num_global_key_value_heads"},
    {"global_shares_kv", "attention_k_eq_v"},
    {"kv_rank", "kv_lora_rank"},
    {"q_rank", "q_lora_rank"},
    {"rotary_dim", "qk_rope_head_dim"},
    {"value_dim", "v_head_dim"},
    {"experts", "num_local_experts n_routed_experts num_experts"},
    {"experts_per_token", "num_experts_per_tok top_k_experts"},
    {"dense_layers", "first_k_dense_replace"}};

const Document* first_of(const Document& config, std::string_view keys) {
  for (const std::string_view key : split(keys, ' ')) {
    const Document* value = config.find(key);
    if (value != nullptr && value->kind != Document::Kind::kNull) return value;
  }
  return nullptr;
}

int count_in(const Document& config, std::string_view keys, int otherwise) {
  constexpr std::int64_t kLargest = 1 << 20;
  const Document* value = first_of(config, keys);
  if (value == nullptr) return otherwise;
  const std::int64_t count = placed_in(*value, [&] { return parse_integer(value->text); });
  if (count < 0 || count > kLargest)
    throw value->error(fmt::format("`{}` is past its limits", value->key), fmt::format("give 0 to {}", kLargest));
  return static_cast<int>(count);
}

Document family_defaults(const Document& config) {
  const Document* type = first_of(config, "model_type");
  std::vector<std::string> known;
  for (const auto& [names, defaults] : kFamilies) {
    for (const std::string_view name : split(names, ' ')) {
      if (type != nullptr && spelling_key(trim(type->text)) == spelling_key(name))
        return parse_argument(defaults, "podsim");
      known.emplace_back(name);
    }
  }
  const std::string hint = suggest(type == nullptr ? "" : type->text, known) +
                           "\n  for another architecture, leave out `model` and give its sizes under `override`";
  if (type == nullptr) throw config.error("this config has no `model_type`", hint);
  throw type->error(fmt::format("podsim does not know the architecture {}", in_quotes(type->text)), hint);
}

void read_experts(const Document& config, const std::string& family, Architecture& model) {
  if (const int width = count_in(config, "moe_intermediate_size intermediate_size", 0); width > 0)
    model.set_expert_d_ff(width);
  const std::int64_t shared = count_in(config, "n_shared_experts", family.starts_with("llama4") ? 1 : 0);
  model.set_shared_d_ff(family.starts_with("gemma4")
                            ? model.d_ff()
                            : static_cast<int>(std::min<std::int64_t>(shared * model.expert_d_ff(), 1 << 30)));
  const int every = std::max(1, count_in(config, "interleave_moe_layer_step decoder_sparse_step", 1));
  if (every > 1) model.set_dense_layers(model.layers() - model.layers() / every);
}

void read_windows(const Document& config, Architecture& model) {
  if (const Document* used = first_of(config, "use_sliding_window");
      used != nullptr && lower_case(used->text) == "false")
    model.clear_window();
  const Document* types = first_of(config, "layer_types");
  if (types == nullptr) return;
  const auto global = std::find_if(types->items.begin(), types->items.end(),
                                   [](const Document& type) { return type.text == "full_attention"; });
  model.set_global_every(global == types->items.end() ? 0 : static_cast<int>(global - types->items.begin()) + 1);
}

}  // namespace

Architecture read_hugging_face_config(const Document& whole) {
  const Document* inner = first_of(whole, "text_config");
  const Document& config = inner != nullptr ? *inner : whole;
  const Document& typed = first_of(config, "model_type") != nullptr ? config : whole;
  Document fields = family_defaults(typed);
  const std::string family = lower_case(trim(first_of(typed, "model_type")->text));
  for (const auto& [field, keys] : kKeys) {
    if (const Document* value = first_of(config, keys)) fields.set(field, *value);
  }
  Architecture model;
  read_message(fields, model);

  if (!model.has_d_ff() && family.starts_with("gpt") && model.d_model() < (1 << 28))
    model.set_d_ff(4 * model.d_model());
  if (model.kv_rank() > 0)
    model.set_head_dim(count_in(config, "qk_nope_head_dim", 0) + count_in(config, "qk_rope_head_dim", 0));
  if (family == "t5") {
    const Document* activation = first_of(config, "feed_forward_proj");
    model.set_gated_mlp(activation != nullptr && activation->text.starts_with("gated"));
    model.set_encoder_layers(count_in(config, "num_layers", model.layers()));
  }
  if (model.experts() > 0) read_experts(config, family, model);
  read_windows(config, model);
  return model;
}

}  // namespace podsim
