#include "scenarios/input/launch/maxtext/model.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "analysis/text/scalars.h"
#include "engine/base/text.h"
#include "scenarios/input/message_reader.h"

namespace podsim {
namespace {

const Document& find_decoder_block(ConfigKeys& keys) {
  const Document& name = *keys.find("decoder_block");
  std::vector<std::string> names;
  for (const Document& block : maxtext_facts("decoder_blocks").items) {
    if (spelling_key(block.key) == spelling_key(name.text)) return block;
    names.push_back(block.key);
  }
  throw name.error(fmt::format("podsim cannot model the `decoder_block` {}", in_quotes(name.text)),
                   suggest(name.text, names));
}

// Each doubling widens the heads and the MLP, then the stream, and then doubles the layers.
void scale_model(ConfigKeys& keys, Architecture& model) {
  const auto scale = static_cast<unsigned>(keys.count("global_parameter_scale").value_or(1));
  if (!std::has_single_bit(scale))
    throw keys.find("global_parameter_scale")->error("the scale is no power of two", "give 1, 2, 4, 8 and so on");
  const int doublings = std::countr_zero(scale);
  const int wide = 1 << (doublings + 2) / 3;
  model.set_heads(capped_product(model.heads(), wide));
  model.set_kv_heads(capped_product(model.kv_heads(), wide));
  model.set_d_ff(capped_product(model.d_ff(), wide));
  if (model.has_expert_d_ff()) model.set_expert_d_ff(capped_product(model.expert_d_ff(), wide));
  model.set_d_model(capped_product(model.d_model(), 1 << (doublings + 1) / 3));
  model.set_layers(capped_product(model.layers(), 1 << doublings / 3));
}

void read_sizes_of(const char* group, ConfigKeys& keys, Document& fields) {
  for (const Document& size : maxtext_facts("sizes").find(group)->items) {
    if (const Document* value = keys.find(size.text); value != nullptr && !is_off(*value)) fields.set(size.key, *value);
  }
}

std::vector<LayerKind> read_layer_kinds(ConfigKeys& keys, const Document& block, const Architecture& model) {
  const int cycle = std::max(1, keys.count("inhomogeneous_layer_cycle_interval").value_or(1));
  const int first_sparse = keys.count("first_num_dense_layers").value_or(0);
  const int sparse_every = std::max(1, keys.count("interleave_moe_layer_step").value_or(1));
  const bool is_doubled = keys.flag("use_double_wide_mlp");
  const std::string shares = keys.flag("use_index_share") ? keys.word("index_share_pattern") : "";
  int global_every = keys.count("nope_layer_interval").value_or(model.global_every());
  if (block.key == "gemma4_small" && model.layers() % global_every != 0) --global_every;  // As in E2B.

  std::vector<LayerKind> layers(model.layers());
  for (int layer = 0; layer < model.layers(); ++layer) {
    LayerKind& kind = layers[layer];
    kind.blocks = {model.has_indexer() ? Architecture::SPARSE_ATTENTION : Architecture::ATTENTION, Architecture::MLP};
    if (model.window() > 0 && (global_every <= 0 || (layer + 1) % global_every != 0))
      kind.blocks[0] = Architecture::LOCAL_ATTENTION;
    if (model.has_delta_net() && (layer + 1) % cycle != 0) kind.blocks[0] = Architecture::DELTA_NET;
    if (model.experts() > 0 && layer >= first_sparse && (layer + 1) % sparse_every == 0)
      kind.blocks[1] = Architecture::EXPERTS;
    if (is_doubled && layer >= model.layers() - model.kv_shared_layers()) kind.d_ff = capped_product(model.d_ff(), 2);
    kind.reuses_index = !shares.empty() && shares[layer % shares.size()] == 's';
  }
  return layers;
}

// The field at a path such as "indexer.heads", if the model has it.
std::optional<std::string> text_at(const google::protobuf::Message& message, std::string_view path) {
  const std::string_view name = path.substr(0, path.find('.'));
  const auto* field = message.GetDescriptor()->FindFieldByName(std::string(name));
  if (!message.GetReflection()->HasField(message, field)) return std::nullopt;
  if (name.size() == path.size()) return scalar_text(message, *field);
  return text_at(message.GetReflection()->GetMessage(message, field), path.substr(name.size() + 1));
}

// All keys but `decoder_block`, and the count of layers for a block that holds two.
Document shape_keys_of(const Architecture& model) {
  Document keys{.kind = Document::Kind::kMap};
  const auto put = [&](std::string_view key, const auto& value) {
    keys.set(key, parse_argument(fmt::format("{}", value), "podsim"));
  };
  for (const Document& group : maxtext_facts("sizes").items) {
    for (const Document& size : group.items) {
      if (const auto text = text_at(model, size.key)) put(size.text, *text);
    }
  }
  const std::vector<LayerKind> layers = layers_of(model);
  const auto first_with = [&](Block block) {
    return std::ranges::find_if(layers, [&](const LayerKind& kind) { return kind.has(block); }) - layers.begin();
  };
  put("mlp_activations", model.gated_mlp() ? "[silu, linear]" : "[gelu]");
  if (model.post_norm()) put("use_post_ffw_norm", true);
  if (model.window() > 0) put(model.chunked() ? "chunk_attn_window_size" : "sliding_window_size", model.window());
  if (model.window() > 0 && first_with(Architecture::ATTENTION) == std::ssize(layers))
    put("attention_type", model.chunked() ? "chunk" : "local_sliding");
  if (model.chunked() && first_with(Architecture::ATTENTION) < std::ssize(layers))
    put("nope_layer_interval", first_with(Architecture::ATTENTION) + 1);
  if (model.kv_rank() > 0) {
    put("attention_type", "mla");
    put("qk_nope_head_dim", model.head_dim() - model.rotary_dim());
    keys.set("head_dim", {});
  }
  if (model.has_indexer()) put("use_indexer", true);
  if (std::ranges::any_of(layers, &LayerKind::reuses_index)) {
    std::string pattern;
    for (const LayerKind& kind : layers) pattern += kind.reuses_index ? 'S' : 'F';
    put("use_index_share", true);
    put("index_share_pattern", pattern);
  }
  if (model.has_delta_net()) put("inhomogeneous_layer_cycle_interval", first_with(Architecture::ATTENTION) + 1);
  if (model.kv_shared_layers() > 0 && layers.back().d_ff > model.d_ff()) put("use_double_wide_mlp", true);
  if (!has_block(model, Architecture::EXPERTS)) return keys;
  if (!model.has_d_ff()) put("base_mlp_dim", model.expert_d_ff());
  put("shared_experts",
      std::max(model.shared_d_ff() > 0 ? 1 : 0, model.post_norm() ? 0 : model.shared_d_ff() / model.expert_d_ff()));
  const bool alternates = layers.size() > 2 && layers[1].has(Architecture::EXPERTS) && layers[2].has(Architecture::MLP);
  if (first_with(Architecture::EXPERTS) > 0)
    put(alternates ? "interleave_moe_layer_step" : "first_num_dense_layers",
        alternates ? 2 : first_with(Architecture::EXPERTS));
  return keys;
}

// As `writable_blocks` names them.
std::vector<std::string_view> parts_of(const Architecture& model) {
  const bool has_experts = model.experts() > 0;
  std::vector<std::string_view> parts;
  for (const auto& [part, is_there] :
       {std::pair("experts", has_experts),
        {"shared_expert", has_experts && model.shared_d_ff() > 0},
        {"dense_layers", has_experts && has_block(model, Architecture::MLP)},
        {"latent", model.kv_rank() > 0},
        {"indexer", model.has_indexer()},
        {"shared_indexers", std::ranges::any_of(layers_of(model), &LayerKind::reuses_index)},
        {"global_sizes", model.has_global_head_dim() || model.has_global_kv_heads()},
        {"layer_embedding", model.layer_embedding_dim() > 0 || model.kv_shared_layers() > 0}}) {
    if (is_there) parts.emplace_back(part);
  }
  return parts;
}

Architecture model_of(const Document& shape) {
  ConfigKeys keys(shape);
  keys.add_defaults(maxtext_facts("defaults"));
  return read_maxtext_model(keys);
}

bool cost_the_same(const Architecture& a, const Architecture& b) {
  const auto traits = [](const Architecture& model) {
    return std::tuple(count_parameters(model), layers_of(model), model.window(), model.chunked(), model.qk_norm(),
                      model.post_norm(), model.parallel_block(), model.bidirectional(), model.encoder());
  };
  return traits(a) == traits(b);
}

}  // namespace

void refuse_unknown_model(const std::string& name) {
  for (const Document& lack : maxtext_facts("unknown_models").items) {
    if (!matches(name, lack.text)) continue;
    throw InputError("", fmt::format("podsim has no blocks for the {} of {}", lack.key, name),
                     "predict MaxText's own `train_step` instead, as docs/python.md shows");
  }
}

MaxTextModel find_maxtext_model(const std::string& name) {
  const Document* known = maxtext_facts("models").find(name);
  MaxTextModel file{.keys = {.kind = Document::Kind::kMap}};
  if (known == nullptr || known->find("decoder_block") == nullptr || known->find("like") != nullptr) {
    Architecture preset =
        find_model(known != nullptr && known->find("like") != nullptr ? known->find("like")->text : name);
    complete_architecture(preset);
    if (!is_maxtext_model(preset))
      throw InputError("", fmt::format("MaxText has no model {}", in_quotes(name)),
                       "use `workload.transformer` for it");
    file = {maxtext_shape_of(preset), preset};
    file.keys.set("mtp_num_layers", {});  // MaxText trains those only if it is asked to.
  }
  for (const Document& key : known != nullptr ? known->items : std::vector<Document>()) {
    if (key.key != "like") file.keys.set(key.key, key);
  }
  return file;
}

Architecture read_maxtext_model(ConfigKeys& keys) {
  const Document& block = find_decoder_block(keys);
  const std::string attention = keys.word("attention_type");
  if (!matches(attention, "global mla local_sliding chunk full")) {
    throw keys.find("attention_type")
        ->error(fmt::format("podsim cannot model the `attention_type` {}", in_quotes(attention)),
                "choose from: global, mla, local_sliding, chunk, full");
  }
  Document fields = block;
  read_sizes_of("any", keys, fields);
  if (keys.count("num_experts") > 1) read_sizes_of("experts", keys, fields);
  if (attention == "mla") read_sizes_of("latent", keys, fields);
  if (keys.flag("use_indexer")) read_sizes_of("indexer", keys, fields);
  if (block.find("delta_net") != nullptr) read_sizes_of("delta_net", keys, fields);
  Architecture model;
  read_message(fields, model);

  const Document* activations = keys.list("mlp_activations");
  model.set_gated_mlp(activations != nullptr && activations->items.size() > 1);
  if (keys.flag("use_post_ffw_norm")) model.set_post_norm(true);
  if (attention == "full") model.set_bidirectional(true);
  if (attention == "mla")
    model.set_head_dim(keys.count("qk_nope_head_dim").value_or(0) + std::min(model.rotary_dim(), 1 << 29));
  const int chunk = keys.count("chunk_attn_window_size").value_or(0);
  const int window = keys.count("sliding_window_size").value_or(0);
  if (chunk > 0 && (model.chunked() || attention == "chunk")) {
    model.set_window(chunk);
    model.set_chunked(true);
  } else if (window > 0 && (model.has_global_every() || attention == "local_sliding")) {
    model.set_window(window);
  }
  if (block.key == "gemma2") model.set_layers(capped_product(model.layers(), 2));  // It counts pairs.
  scale_model(keys, model);
  if (const int shared = keys.count("shared_experts").value_or(0); shared > 0 && model.experts() > 0) {
    const bool is_dense_mlp = block.key == "gemma4" || !model.has_expert_d_ff();
    model.set_shared_d_ff(capped_product(is_dense_mlp ? model.d_ff() : model.expert_d_ff(), shared));
  }
  placed_in(*keys.find("decoder_block"), [&] { check_message(model); });
  set_layers(model, read_layer_kinds(keys, block, model));
  return model;
}

// Each decoder block is tried, by reading its keys back.
std::optional<Document> maxtext_keys_of(const Architecture& model) {
  const Document shape = shape_keys_of(model);
  const std::vector<std::string_view> parts = parts_of(model);
  for (const Document& writable : maxtext_facts("writable_blocks").items) {
    const std::string& block = writable.find("block")->text;
    const std::string& has = writable.find("has")->text;
    if (!std::ranges::all_of(parts, [&](std::string_view part) { return matches(part, has); })) continue;
    if (matches("latent", has) && model.kv_rank() == 0) continue;
    if (const Document* names = writable.find("only_for"); names != nullptr && !matches(model.name(), names->text))
      continue;
    Document written = shape;
    written.set("decoder_block", parse_argument(block, "podsim"));
    if (block == "gemma2")
      written.set("base_num_decoder_layers", parse_argument(std::to_string((model.layers() + 1) / 2), "podsim"));
    Architecture read = model_of(written);
    complete_architecture(read);
    if (cost_the_same(read, model)) return written;
  }
  return std::nullopt;
}

Document maxtext_shape_of(const Architecture& model) {
  if (auto shape = maxtext_keys_of(model)) return std::move(*shape);
  throw InputError("", fmt::format("none of MaxText's decoder blocks makes {}", model.name()),
                   "choose a model that `podsim models --json` cites MaxText for, or one of the same family");
}

std::string decoder_block_of(const Architecture& model) { return maxtext_shape_of(model).find("decoder_block")->text; }

bool has_shape_of(const Architecture& model, const Architecture& preset) {
  const auto as_built = [&](Architecture own) {
    own.set_name(preset.name());
    own.clear_mtp_layers();
    complete_architecture(own);
    const std::optional<Document> keys = maxtext_keys_of(own);
    return keys ? model_of(*keys).SerializeAsString() : "";
  };
  return as_built(model) == as_built(preset);
}

int pipelined_layers(const Architecture& model, const std::string& block) {
  return model.layers() - (block == "deepseek" ? model.dense_layers() : 0);
}

bool is_maxtext_model(const Architecture& preset) {
  return preset.source().starts_with("AI-Hypercomputer/maxtext") &&
         preset.source().ends_with("/" + preset.name() + ".yml");
}

}  // namespace podsim
