#include "models/workloads/transformer/architecture.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/base/embedded.h"
#include "engine/base/errors.h"
#include "engine/base/text.h"
#include "models/workloads/transformer/layer.h"

namespace podsim {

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
                   suggest(name, names) + " `podsim models` lists all");
}

void complete_architecture(Architecture& model) {
  const bool has_experts = model.experts() > 0;
  const std::pair<const char*, bool> needs[] = {
      {"layers", model.has_layers()},
      {"d_model", model.has_d_model()},
      {"heads", model.has_heads()},
      {"vocab", model.has_vocab()},
      {"d_ff", model.has_d_ff() || (has_experts && model.dense_layers() == 0)},
      {"experts_per_token", !has_experts || model.has_experts_per_token()},
      {"expert_d_ff", !has_experts || model.has_expert_d_ff() || model.has_d_ff()}};
  for (const auto& [field, is_given] : needs) {
    if (!is_given)
      throw InputError("", fmt::format("the model lacks `{}`", field),
                       "give it under `override`, or name a `model` that has it");
  }
  if (!model.has_kv_heads()) model.set_kv_heads(model.heads());
  if (!model.has_head_dim()) model.set_head_dim(std::max(1, model.d_model() / model.heads()));
  if (has_experts && !model.has_expert_d_ff()) model.set_expert_d_ff(model.d_ff());
  if (model.heads() % model.kv_heads() != 0) {
    throw InputError("", fmt::format("{} heads cannot share {} KV heads evenly", model.heads(), model.kv_heads()),
                     "make kv_heads divide heads");
  }
  if (has_experts && model.experts_per_token() > model.experts()) {
    throw InputError("",
                     fmt::format("a token cannot meet {} of {} experts", model.experts_per_token(), model.experts()),
                     "lower experts_per_token");
  }
  if (model.rotary_dim() >= model.head_dim())
    throw InputError("", "rotary_dim must be less than head_dim", "head_dim includes it");
}

std::vector<LayerKind> layers_of(const Architecture& model) {
  std::vector<LayerKind> layers(model.encoder_layers(), {.in_encoder = true});
  // A few dense layers come first; many alternate with the expert ones.
  const bool alternate = 2 * model.dense_layers() == model.layers();
  for (int layer = 0; layer < model.layers(); ++layer) {
    const bool is_global = model.global_every() > 0 && (layer + 1) % model.global_every() == 0;
    layers.push_back(
        {.has_experts = model.experts() > 0 && (alternate ? layer % 2 == 1 : layer >= model.dense_layers()),
         .is_local = model.window() > 0 && !is_global});
  }
  return layers;
}

AttentionShape attention_of(const Architecture& model, const LayerKind& kind) {
  const int key_dim = !kind.is_local && model.has_global_head_dim() ? model.global_head_dim() : model.head_dim();
  return {.kv_heads = !kind.is_local && model.has_global_kv_heads() ? model.global_kv_heads() : model.kv_heads(),
          .key_dim = key_dim,
          .value_dim = model.has_value_dim() ? model.value_dim() : key_dim,
          .shares_kv = !kind.is_local && model.global_shares_kv(),
          .is_causal = !model.bidirectional() && !kind.in_encoder,
          .window = kind.is_local ? model.window() : 0,
          .chunked = model.chunked()};
}

double AttentionShape::keys_met(double sequence) const {
  const double reach = window > 0 ? std::min<double>(window, sequence) : sequence;
  if (!is_causal) return reach;
  // Within its reach, a query meets a triangle's worth.
  return chunked ? reach / 2 : reach * (1 - reach / (2 * sequence));
}

double AttentionShape::unmasked_share(double sequence) const {
  const double reach = window > 0 && !chunked ? std::min<double>(window, sequence) : sequence;
  return (keys_met(sequence) + (is_causal ? reach / sequence / 2 : 0)) / sequence;
}

double count_parameters(const Architecture& model) {
  TransformerStep whole{.model = model};
  whole.work.set_phase(TransformerWorkload::FORWARD);
  whole.work.set_sequence(1);
  double count = (model.tied_embedding() ? 1.0 : 2.0) * model.vocab() * model.d_model();
  for (const auto& [kind, layers] : count_kinds(layers_of(model)))
    count += layers * describe_layer(whole, kind).parameters;
  return count;
}

}  // namespace podsim
