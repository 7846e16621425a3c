#include "models/workloads/transformer/architecture.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/embedded.h"
#include "engine/base/errors.h"
#include "engine/base/text.h"
#include "models/workloads/transformer/layer.h"

namespace podsim {
namespace {

Block attention_in(const Architecture& model, int layer) {
  const bool is_global = model.window() == 0 || (model.global_every() > 0 && (layer + 1) % model.global_every() == 0);
  if (!is_global) return Architecture::LOCAL_ATTENTION;
  return model.has_indexer() ? Architecture::SPARSE_ATTENTION : Architecture::ATTENTION;
}

Block feed_forward_in(const Architecture& model, int layer) {
  return model.experts() > 0 && layer >= model.dense_layers() ? Architecture::EXPERTS : Architecture::MLP;
}

// Without a pattern, `same` has no blocks. With one, `global_every` and `dense_layers` still override the kinds of
// attention and feed-forward blocks.
LayerKind layer_of(const Architecture& model, const Architecture::Layers& same, int layer) {
  LayerKind kind{.reuses_index = same.reuses_index()};
  const bool sets_attention = model.has_global_every() || (model.has_window() && model.window() == 0);
  const bool sets_feed_forward = model.has_dense_layers() || (model.has_experts() && model.experts() == 0);
  for (const int given : same.blocks()) {
    const auto block = static_cast<Block>(given);
    const bool attends = block == Architecture::ATTENTION || block == Architecture::LOCAL_ATTENTION;
    const bool feeds_forward = block == Architecture::MLP || block == Architecture::EXPERTS;
    kind.blocks.push_back(attends && sets_attention            ? attention_in(model, layer)
                          : feeds_forward && sets_feed_forward ? feed_forward_in(model, layer)
                                                               : block);
  }
  if (kind.blocks.empty()) {
    kind.blocks = {attention_in(model, layer), feed_forward_in(model, layer)};
    if (model.encoder_layers() > 0) kind.blocks.insert(kind.blocks.begin() + 1, Architecture::CROSS_ATTENTION);
  }
  if (kind.has(Architecture::MLP)) kind.d_ff = same.has_d_ff() ? same.d_ff() : model.d_ff();
  return kind;
}

void check_given(const std::string& field, bool is_given) {
  if (is_given) return;
  throw InputError("", fmt::format("the model lacks `{}`", field),
                   "give it under `override`, or name a `model` that has it");
}

void complete_state(Architecture::State& state, const std::string& field) {
  check_given(field + ".heads", state.has_heads());
  check_given(field + ".key_dim", state.has_key_dim());
  check_given(field + ".value_dim", state.has_value_dim());
  if (!state.has_key_heads()) state.set_key_heads(state.heads());
  if (state.key_heads() > state.heads())
    throw InputError("", fmt::format("`{}` has more key heads than heads", field), "lower its key_heads");
}

void complete_block(Architecture& model, Block block, const LayerKind& kind) {
  switch (block) {
    case Architecture::DELTA_NET: return complete_state(*model.mutable_delta_net(), "delta_net");
    case Architecture::MAMBA: return complete_state(*model.mutable_mamba(), "mamba");
    case Architecture::MLP: return check_given("d_ff", kind.d_ff > 0);
    case Architecture::EXPERTS:
      check_given("experts", model.experts() > 0);
      check_given("experts_per_token", model.has_experts_per_token());
      return check_given("expert_d_ff", model.has_expert_d_ff() || model.has_d_ff());
    case Architecture::LOCAL_ATTENTION: check_given("window", model.window() > 0); break;
    case Architecture::SPARSE_ATTENTION:
      check_given("indexer.heads", model.indexer().has_heads());
      check_given("indexer.head_dim", model.indexer().has_head_dim());
      check_given("indexer.top_k", model.indexer().has_top_k());
      break;
    case Architecture::ATTENTION:
    case Architecture::CROSS_ATTENTION: break;
  }
  check_given("heads", model.has_heads());
}

void check_sizes_agree(const Architecture& model) {
  if (model.heads() % model.kv_heads() != 0) {
    throw InputError("", fmt::format("{} heads cannot share {} KV heads evenly", model.heads(), model.kv_heads()),
                     "make kv_heads divide heads");
  }
  if (model.experts() > 0 && model.experts_per_token() > model.experts()) {
    throw InputError("",
                     fmt::format("a token cannot meet {} of {} experts", model.experts_per_token(), model.experts()),
                     "lower experts_per_token");
  }
  if (model.rotary_dim() >= model.head_dim())
    throw InputError("", "rotary_dim must be less than head_dim", "head_dim includes it");
  if (model.kv_shared_layers() >= model.layers())
    throw InputError("", "no layer is left to make the keys and values that the others share",
                     "lower kv_shared_layers");
}

void check_vision(const Architecture::Vision& vision) {
  check_given("vision.layers", vision.has_layers());
  check_given("vision.d_model", vision.has_d_model());
  check_given("vision.d_ff", vision.has_d_ff());
  check_given("vision.patches", vision.has_patches());
  if (vision.patches() < vision.pooling()) {
    throw InputError("", fmt::format("{} patches make no token", vision.patches()),
                     fmt::format("give `vision.patches` of {} or more", vision.pooling()));
  }
}

}  // namespace

const ArchitectureList& model_presets() {
  static const auto lists = parse_embedded<ArchitectureList>({
#include "models/workloads/transformer/data.inc"
  });
  return lists.front();
}

const Architecture& find_model(std::string_view name) {
  std::vector<std::string> names;
  for (const Architecture& model : model_presets().models()) {
    if (spelling_key(model.name()) == spelling_key(name)) return model;
    names.push_back(model.name());
  }
  throw InputError("", fmt::format("there is no model {}", in_quotes(name)),
                   suggest(name, names) + "\n  `podsim models` lists all");
}

void complete_architecture(Architecture& model) {
  if (!model.has_layers() && !model.pattern().empty()) {
    constexpr std::int64_t kMostLayers = 100000;
    std::int64_t layers = 0;
    for (const Architecture::Layers& same : model.pattern()) layers += same.times();
    if (layers > kMostLayers)
      throw InputError("pattern", "the pattern passes the limit of 100,000 layers", "give fewer `times`");
    model.set_layers(static_cast<int>(layers));
  }
  check_given("layers", model.has_layers());
  check_given("d_model", model.has_d_model());
  check_given("vocab", model.has_vocab());
  for (const auto& [kind, count] : count_kinds(layers_of(model))) {
    for (const Block block : kind.blocks) complete_block(model, block, kind);
  }
  if (!model.has_heads()) model.set_heads(model.has_mamba() ? model.mamba().heads() : 1);
  if (!model.has_kv_heads()) model.set_kv_heads(model.heads());
  if (!model.has_head_dim()) model.set_head_dim(std::max(1, model.d_model() / model.heads()));
  if (model.experts() > 0 && !model.has_expert_d_ff() && model.has_d_ff()) model.set_expert_d_ff(model.d_ff());
  check_sizes_agree(model);
  if (model.has_vision()) check_vision(model.vision());
}

std::vector<LayerKind> layers_of(const Architecture& model) {
  std::vector<LayerKind> layers(
      model.encoder_layers(),
      {.blocks = {Architecture::ATTENTION, Architecture::MLP}, .d_ff = model.d_ff(), .in_encoder = true});
  const std::size_t end = layers.size() + model.layers();
  const auto add = [&](const Architecture::Layers& same) {
    for (int i = 0; i < same.times() && layers.size() < end; ++i)
      layers.push_back(layer_of(model, same, static_cast<int>(layers.size()) - model.encoder_layers()));
  };
  while (layers.size() < end) {
    if (model.pattern().empty()) add(Architecture::Layers::default_instance());
    std::ranges::for_each(model.pattern(), add);
  }
  for (int last = 1; last <= std::min(model.kv_shared_layers(), model.layers()); ++last)
    layers[end - last].borrows_kv = true;
  return layers;
}

LayerKind multi_token_layer(const Architecture& model) {
  return {.blocks = {model.has_indexer() ? Architecture::SPARSE_ATTENTION : Architecture::ATTENTION,
                     model.experts() > 0 ? Architecture::EXPERTS : Architecture::MLP},
          .d_ff = model.d_ff(),
          .predicts_next = true};
}

std::vector<std::pair<LayerKind, int>> count_kinds(std::span<const LayerKind> layers) {
  std::vector<std::pair<LayerKind, int>> counts;
  for (const LayerKind& kind : layers) {
    auto known = std::ranges::find(counts, kind, &std::pair<LayerKind, int>::first);
    if (known == counts.end()) known = counts.emplace(counts.end(), kind, 0);
    ++known->second;
  }
  return counts;
}

void set_layers(Architecture& model, const std::vector<LayerKind>& layers) {
  model.set_layers(static_cast<int>(layers.size()));
  model.clear_pattern();
  model.clear_global_every();
  model.clear_dense_layers();
  Architecture patterned = model;
  for (auto first = layers.begin(); first != layers.end();) {
    const auto end = std::find_if(first, layers.end(), [&](const LayerKind& kind) { return kind != *first; });
    Architecture::Layers& same = *patterned.add_pattern();
    for (const Block block : first->blocks) same.add_blocks(block);
    same.set_times(static_cast<int>(end - first));
    if (first->d_ff > 0 && first->d_ff != model.d_ff()) same.set_d_ff(first->d_ff);
    if (first->reuses_index) same.set_reuses_index(true);
    first = end;
  }
  const auto global = std::ranges::find_if(layers, [](const auto& kind) { return kind.has(Architecture::ATTENTION); });
  const auto dense = std::ranges::count_if(layers, [](const auto& kind) { return kind.has(Architecture::MLP); });
  if (model.window() > 0 && global != layers.end())
    model.set_global_every(static_cast<int>(global - layers.begin()) + 1);
  if (model.experts() > 0 && dense > 0) model.set_dense_layers(static_cast<int>(dense));
  if (layers_of(model) != layers_of(patterned)) model = std::move(patterned);
}

bool has_block(const Architecture& model, Block block) {
  return std::ranges::any_of(layers_of(model), [&](const LayerKind& kind) { return kind.has(block); });
}

double count_parameters(const Architecture& model) {
  const TransformerStep whole = TransformerStep::of_one_token(model);
  double count = (model.tied_embedding() ? 1.0 : 2.0) * model.vocab() * model.d_model();
  for (const auto& [kind, layers] : count_kinds(layers_of(model)))
    count += layers * describe_layer(whole, kind).parameters;
  return count;
}

}  // namespace podsim
