#include "scenarios/input/model_configs/hugging_face_layers.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "engine/base/text.h"
#include "scenarios/input/model_configs/families.h"

namespace podsim {
namespace {

class LayerReader {
 public:
  LayerReader(ConfigKeys& keys, Architecture& model) : keys_(keys), model_(model) {}

  void read() {
    const int window =
        keys_.count("attention_chunk_size sliding_window sliding_window_size local_attention").value_or(0);
    if ((keys_.flag("use_sliding_window", true) || keys_.list("layer_types") != nullptr) && window > 0)
      model_.set_window(window);
    if (!read_lone_blocks()) {
      layers_.resize(model_.layers());
      read_mixers();
      read_feed_forwards();
      read_searched_layers();
    }
    read_shared_indexers();
    read_own_sizes();
    if (std::ranges::none_of(layers_, [](const LayerKind& kind) { return kind.has(Architecture::LOCAL_ATTENTION); }))
      model_.clear_window();
    set_layers(model_, layers_);
  }

 private:
  int size() const { return static_cast<int>(layers_.size()); }
  Block full_attention() const {
    return model_.has_indexer() ? Architecture::SPARSE_ATTENTION : Architecture::ATTENTION;
  }
  Block recurrent() const { return model_.has_mamba() ? Architecture::MAMBA : Architecture::DELTA_NET; }

  // It may go on past the last layer, to those for multi-token prediction.
  const Document* of_each_layer(std::string_view names) {
    const Document* list = keys_.list(names);
    if (list == nullptr || std::ssize(list->items) >= size()) return list;
    throw list->error(fmt::format("`{}` lists {} of {} layers", list->key, list->items.size(), size()),
                      "list them all");
  }

  static std::set<int> numbers_in(const Document* list) {
    std::set<int> numbers;
    for (std::size_t i = 0; list != nullptr && i < list->items.size(); ++i) numbers.insert(count_of(list->items[i]));
    return numbers;
  }

  Block block_named(std::string_view name, const Document& list) const {
    if (name == "*") return Architecture::ATTENTION;
    if (matches(name, "full_attention attention global deepseek_sparse_attention indexed_attention"))
      return full_attention();
    if (matches(name, "sliding_attention chunked_attention"))
      return model_.window() > 0 ? Architecture::LOCAL_ATTENTION : full_attention();
    if (matches(name, "M mamba linear_attention")) return recurrent();
    if (matches(name, "- mlp dense")) return Architecture::MLP;
    if (matches(name, "E moe sparse")) return Architecture::EXPERTS;
    throw list.error(fmt::format("`{}` has {}, which podsim cannot model", list.key, in_quotes(name)),
                     "leave out `model`, and give the nearest `pattern` of blocks under `override`");
  }

  // In Nemotron and Mamba, a layer is one block alone.
  bool read_lone_blocks() {
    const Document* pattern = keys_.find("hybrid_override_pattern");
    const Document* list = keys_.list("layers_block_type");
    if (pattern != nullptr) {
      for (const char letter : pattern->text) layers_.push_back({{block_named({&letter, 1}, *pattern)}});
    } else if (list != nullptr) {
      for (const Document& item : list->items) layers_.push_back({{block_named(item.text, *list)}});
    }
    if (size() == 1) layers_.resize(std::max(1, model_.layers()), LayerKind(layers_.front()));
    return !layers_.empty();
  }

  template <typename Choose>
  void add_to_each(const Choose& choose) {
    for (int layer = 0; layer < size(); ++layer) layers_[layer].blocks.push_back(choose(layer));
  }

  void read_mixers() {
    const Document* types = of_each_layer("layer_types");
    const Document* are_local = of_each_layer("hybrid_layer_pattern");
    const Document* are_rotated = of_each_layer("no_rope_layers");
    const Document* linear = keys_.find("linear_attn_config");
    const std::set<int> kda_layers = numbers_in(linear == nullptr ? nullptr : linear->find("kda_layers"));  // From 1.
    const std::set<int> attention_layers = numbers_in(keys_.list("attn_layer_indices"));
    const int attention_every = keys_.count("full_attention_interval").value_or(0);
    const int first_local = keys_.count("max_window_layers").value_or(0);
    const std::string cycle =
        keys_.word("sliding_window_pattern global_attn_every_n_layers no_rope_layer_interval");  // A count, or "lllg".
    const std::int64_t global_every = to_integer(cycle).value_or(std::ssize(cycle));
    const int first_global = keys_.flag("starts_global") ? 0 : 1;
    const int last_local = size() - (keys_.flag("ends_global") ? 2 : 1);

    if (model_.has_delta_net() && types == nullptr && kda_layers.empty() && attention_every == 0)
      throw InputError("", "the config does not say which layers have linear attention", "add its `layer_types`");

    add_to_each([&](int layer) {
      if (types != nullptr) return block_named(types->items[layer].text, *types);
      if (kda_layers.contains(layer + 1) || (attention_every > 0 && (layer + 1) % attention_every != 0) ||
          (model_.has_mamba() && !attention_layers.contains(layer)))
        return recurrent();
      const Document* listed = are_local != nullptr ? are_local : are_rotated;
      const bool is_local = listed != nullptr ? !is_off(listed->items[layer])
                                              : layer >= first_local && layer <= last_local &&
                                                    (global_every <= 0 || (layer + first_global) % global_every != 0);
      return is_local && model_.window() > 0 ? Architecture::LOCAL_ATTENTION : full_attention();
    });
    if (model_.encoder_layers() > 0) add_to_each([](int /*layer*/) { return Architecture::CROSS_ATTENTION; });
  }

  void read_feed_forwards() {
    const Document* types = of_each_layer("mlp_layer_types");
    const Document* are_sparse = of_each_layer("moe_layer_freq");
    const std::set<int> sparse = numbers_in(keys_.list("moe_layers"));
    const std::set<int> dense = numbers_in(keys_.list("mlp_only_layers"));
    const int given_first = keys_.count("first_k_dense_replace num_dense_layers moe_layer_start_index").value_or(0);
    const int first = are_sparse != nullptr ? 0 : given_first;
    const int last = keys_.count("moe_layer_end_index").value_or(size());
    const int ends_each =
        std::max(1, keys_.count("decoder_sparse_step interleave_moe_layer_step moe_layer_interval").value_or(1));
    const int starts_each = are_sparse != nullptr ? 1 : std::max(1, keys_.count("moe_layer_freq").value_or(1));

    add_to_each([&](int layer) {
      if (model_.experts() == 0) return Architecture::MLP;
      if (types != nullptr) return block_named(types->items[layer].text, *types);
      const bool is_listed = (are_sparse == nullptr || !is_off(are_sparse->items[layer])) &&
                             (sparse.empty() || sparse.contains(layer)) && !dense.contains(layer);
      const bool is_due = layer >= first && layer <= last && (layer + 1) % ends_each == 0 && layer % starts_each == 0;
      return is_listed && is_due ? Architecture::EXPERTS : Architecture::MLP;
    });
    const int doubled = keys_.flag("use_double_wide_mlp") ? std::min(size(), model_.kv_shared_layers()) : 0;
    for (int layer = size() - doubled; layer < size(); ++layer) layers_[layer].d_ff = capped_product(2, model_.d_ff());
  }

  // In NVIDIA's DeciLM, a search has dropped or narrowed the blocks of each layer.
  void read_searched_layers() {
    constexpr double kWidthStep = 256;
    const Document* configs = of_each_layer("block_configs");
    for (int layer = 0; configs != nullptr && layer < size(); ++layer) {
      ConfigKeys attention(configs->items[layer].nearest("attention"));
      ConfigKeys mlp(configs->items[layer].nearest("ffn"));
      if (attention.flag("replace_with_linear") || mlp.flag("replace_with_linear"))
        throw configs->items[layer].error("podsim cannot model `replace_with_linear`", "make that block a `no_op`");
      LayerKind& kind = layers_[layer];
      const double width = std::clamp(mlp.number("ffn_mult").value_or(0), 0.0, 100.0) * 2 / 3 * model_.d_model();
      kind.d_ff = static_cast<int>(std::min(1e9, std::ceil(std::floor(width) / kWidthStep) * kWidthStep));
      if (mlp.flag("no_op")) kind.blocks.pop_back();
      if (attention.flag("no_op")) kind.blocks.erase(kind.blocks.begin());
      if (const int group = attention.count("n_heads_in_group").value_or(0); group > 0)
        model_.set_kv_heads(std::max(1, model_.heads() / group));
    }
    std::erase_if(layers_, [](const LayerKind& kind) { return kind.blocks.empty(); });
  }

  // The layers that `per_layer_config` lists have sizes of their own. Those of attention must be the global layers'.
  void read_own_sizes() {
    const Document* listed = keys_.find("per_layer_config");
    if (listed == nullptr) return;
    using Heads = std::pair<std::optional<int>, std::optional<int>>;
    std::vector<Heads> heads(layers_.size());
    for (std::size_t i = 0; i < listed->items.size(); ++i) {
      const Document& sizes = listed->items[i];
      const std::int64_t layer = sizes.key.empty() ? static_cast<std::int64_t>(i) : to_integer(sizes.key).value_or(-1);
      if (layer < 0 || layer >= size())
        throw sizes.error(fmt::format("there is no layer {}", in_quotes(sizes.key)), "number them from 0");
      ConfigKeys own(sizes);
      heads[layer] = {own.count("head_dim"), own.count("num_key_value_heads")};
      if (const auto d_ff = own.count("intermediate_size")) layers_[layer].d_ff = *d_ff;
      for (const Document* other : own.unread()) {
        if (!matches(other->key, hugging_face_facts("harmless").text))
          throw other->error(fmt::format("podsim cannot model layers that differ in `{}`", printable(other->key)),
                             "give one value for all");
      }
    }
    std::set<Heads> of_global;
    for (int layer = 0; layer < size(); ++layer) {
      const bool is_local = layers_[layer].has(Architecture::LOCAL_ATTENTION);
      if (layers_[layer].has(full_attention())) of_global.insert(heads[layer]);
      if (of_global.size() > 1 || (is_local && heads[layer] != Heads()))
        throw listed->error("podsim cannot model these layers' heads",
                            "give all global layers the same, and no others");
    }
    model_.clear_global_head_dim();
    model_.clear_global_kv_heads();
    for (const auto& [head_dim, kv_heads] : of_global) {
      if (head_dim > 0) model_.set_global_head_dim(head_dim.value_or(1));
      if (kv_heads > 0) model_.set_global_kv_heads(kv_heads.value_or(1));
    }
  }

  void read_shared_indexers() {
    const Document* types = of_each_layer("indexer_types");
    for (int layer = 0; types != nullptr && layer < size(); ++layer)
      layers_[layer].reuses_index = types->items[layer].text == "shared";
  }

  ConfigKeys& keys_;
  Architecture& model_;
  std::vector<LayerKind> layers_;
};

}  // namespace

void read_layers(ConfigKeys& keys, Architecture& model) { LayerReader(keys, model).read(); }

}  // namespace podsim
