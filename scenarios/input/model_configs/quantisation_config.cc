// Sources: transformers' utils/quantization_config.py, and vLLM's model_executor/layers/quantization/.
#include "scenarios/input/model_configs/quantisation_config.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/text.h"
#include "models/workloads/transformer/matrices.h"
#include "scenarios/input/model_configs/config_keys.h"

namespace podsim {
namespace {

using Scheme = QuantisationConfig::Scheme;

constexpr int kLeastGroup = 16;
constexpr int kUsualGroup = 128;
constexpr const char* kWayOut = "give the type in the scenario as `weights`, or for each matrix as `quantisation`";

std::span<const Document> items_of(const Document& map, const char* key) {
  const Document* value = map.find(key);
  return value != nullptr ? std::span(value->items) : std::span<const Document>();
}

DataType type_of(int bits, bool is_float, const Document& place) {
  if (bits == 4) return is_float ? FP4 : INT4;
  if (bits == 8) return is_float ? FP8 : INT8;
  throw place.error(fmt::format("podsim has no type of {} bits", bits), kWayOut);
}

// A scale for each row or each matrix takes no room worth counting.
Scheme scheme(DataType weights, double group, double scale_bits, std::optional<DataType> precision = std::nullopt) {
  ModelChoice::Quantisation own;
  own.set_weights(weights);
  if (group > 0) {
    own.set_group(static_cast<int>(std::clamp<double>(group, kLeastGroup, 1e9)));
    own.set_scale_bits(scale_bits);
  }
  if (precision) own.set_precision(*precision);
  return own;
}

double group_in(ConfigKeys& keys, const char* block) {
  const Document* sides = keys.list(block);
  if (sides == nullptr) return keys.count("group_size").value_or(0);
  return static_cast<double>(count_of(sides->items.front())) * count_of(sides->items.back());
}

// AWQ and GPTQ keep a 16-bit scale and a packed zero point for each group.
Scheme packed_integers(ConfigKeys keys, const Document& place) {
  constexpr int kWide = 16;
  const auto bits = keys.count("bits w_bit num_bits nbits");
  if (!bits) throw place.error("podsim cannot tell the type of the weights from this config", kWayOut);
  if (*bits >= kWide) return std::nullopt;
  const int group =
      keys.find("group_size q_group_size") != nullptr ? keys.count("group_size q_group_size").value_or(0) : kUsualGroup;
  return scheme(type_of(*bits, keys.word("data_type").find("fp") != std::string::npos, place), group, kWide + *bits);
}

// With double quantisation, the scales are of 8 bits, and each 256 of them have one of 32.
Scheme of_bitsandbytes(ConfigKeys& keys, const Document& place) {
  if (keys.flag("load_in_8bit _load_in_8bit")) return scheme(INT8, 0, 0, INT8);
  if (!keys.flag("load_in_4bit _load_in_4bit")) throw place.error("this config loads in neither 4 nor 8 bits", kWayOut);
  return scheme(keys.word("bnb_4bit_quant_type") == "nf4" ? INT4 : FP4, 64,
                keys.flag("bnb_4bit_use_double_quant") ? 8 + 32.0 / 256 : 32);
}

// One of the `config_groups` of compressed-tensors. Microscaled types have scales of 8 bits.
Scheme of_group(const Document& group) {
  const Document* stored = group.find("weights");
  if (stored == nullptr || stored->items.empty()) return std::nullopt;
  ConfigKeys keys(*stored);
  const int bits = keys.count("num_bits").value_or(8);
  const bool is_float = keys.word("type") == "float";
  if (bits >= 16) return std::nullopt;
  const bool is_microscaled = is_float && keys.count("group_size") > 0 && keys.count("group_size") <= 32;
  std::optional<DataType> precision;
  if (const Document* inputs = group.find("input_activations"); inputs != nullptr && !inputs->items.empty()) {
    ConfigKeys own(*inputs);
    if (const int width = own.count("num_bits").value_or(8); width < 16)
      precision = type_of(width, own.word("type") == "float", *inputs);
  }
  return scheme(type_of(bits, is_float, *stored), group_in(keys, "block_structure"),
                (is_microscaled ? 8 : 16) + (keys.flag("symmetric", true) ? 0 : bits), precision);
}

// By a name such as FP8, W4A16_NVFP4 or INT4_AWQ.
Scheme of_algorithm(const std::string& name, std::optional<int> group, const Document& place) {
  const bool is_weight_only = matches(name, "*a16* int8_wo int4_awq");
  const auto multiplying = [&](DataType type) {
    return is_weight_only ? std::nullopt : std::optional(matches(name, "w4a8*") ? FP8 : type);
  };
  if (matches(name, "*nvfp4*")) return scheme(FP4, group.value_or(16), 8, multiplying(FP4));
  if (matches(name, "*mxfp4*")) return scheme(FP4, 32, 8, multiplying(FP4));
  if (matches(name, "*mxfp8*")) return scheme(FP8, 32, 8, multiplying(FP8));
  if (matches(name, "*awq*")) return scheme(INT4, group.value_or(kUsualGroup), 16, multiplying(INT4));
  if (matches(name, "*fp8*")) return scheme(FP8, 0, 0, multiplying(FP8));
  if (matches(name, "int8* w8a8* w8a16")) return scheme(INT8, group.value_or(0), 16, multiplying(INT8));
  if (matches(name, "none no_quant bf16 fp16") || name.empty()) return std::nullopt;
  throw place.error(fmt::format("podsim does not know the quantisation {}", in_quotes(name)), kWayOut);
}

// AMD's Quark.
Scheme of_specs(const Document& specs) {
  ConfigKeys stored(specs.nearest("weight"));
  const auto type_in = [&](ConfigKeys& keys) {
    const std::string name = keys.word("dtype");
    return type_of(matches(name, "fp4 *int4") ? 4 : (matches(name, "fp8* *int8") ? 8 : 0), name.starts_with("fp"),
                   specs);
  };
  const DataType type = type_in(stored);
  ConfigKeys inputs(specs.nearest("input_tensors"));
  return scheme(type, group_in(stored, "block_size"), type == FP4 ? 8 : 16,
                inputs.word("dtype").empty() ? std::nullopt : std::optional(type_in(inputs)));
}

bool names_fp8_cache(const Document& config) {
  ConfigKeys cache(config.nearest("kv_cache_scheme"));
  return ConfigKeys(config).word("kv_cache_quant_algo") == "fp8" ||
         config.nearest("kv_cache_scheme").text == "static" ||
         (cache.word("type") == "float" && cache.count("num_bits") == 8) ||
         !items_of(config.nearest("export"), "kv_cache_group").empty();
}

}  // namespace

QuantisationConfig::QuantisationConfig(const Document& config, Notices& notices) {
  ConfigKeys keys(config);
  const std::string method = keys.word("quant_method");
  spare(config, method == "awq" ? Style::kSubstrings : Style::kNames);
  if (keys.find("quant_algo") != nullptr || keys.find("quantized_layers") != nullptr) {
    read_modelopt(config);
  } else if (keys.find("config_groups") != nullptr || method == "compressed-tensors") {
    read_compressed_tensors(config);
  } else if (method == "bitsandbytes" || keys.find("load_in_4bit load_in_8bit") != nullptr) {
    of_layers_ = of_bitsandbytes(keys, config);
  } else if (const Document* specs = keys.find("global_quant_config")) {
    of_layers_ = of_specs(*specs);
    for (const Document& layer : items_of(config, "layer_quant_config"))
      add(layer.key, Style::kNames, layer.key_place, of_specs(layer));
  } else if (method == "mxfp4") {
    of_layers_ = scheme(FP4, 32, 8);
    spares_all_but_experts_ = true;
  } else if (matches(method, "fp8 fbgemm_fp8")) {
    of_layers_ = scheme(FP8, group_in(keys, "weight_block_size"), 32, FP8);
  } else if (matches(method, "*nvfp4 mxfp8 modelopt_* ptpc_fp8")) {
    of_layers_ = of_algorithm(method, keys.count("group_size"), config);
  } else {
    read_packed(config, method);
    if (!matches(method, "awq* gptq* auto-round") && !method.empty())
      notices.warn("assumed_quantisation",
                   fmt::format("{} is taken to store its weights as GPTQ does", in_quotes(method)));
  }
  if (names_fp8_cache(config)) kv_cache_ = FP8;
  if (!items_of(config, "sparsity_config").empty())
    notices.warn("sparsity_ignored", "the checkpoint's sparse matrices are stored and multiplied as dense ones");
}

void QuantisationConfig::add(std::string pattern, Style style, const Document::Place& place, const Scheme& scheme) {
  has_layer_patterns_ = has_layer_patterns_ || !matches(pattern, "*lm_head* *embed*");
  patterns_.add(std::move(pattern), style, place);
  schemes_.push_back(scheme);
}

void QuantisationConfig::spare(const Document& config, Style style) {
  for (const char* key :
       {"modules_to_not_convert", "ignore", "ignored_layers", "exclude_modules", "exclude", "llm_int8_skip_modules"}) {
    const Document* list = config.find(key);
    if (list == nullptr) continue;
    if (list->kind == Document::Kind::kScalar) add(list->text, style, list->place, std::nullopt);
    for (const Document& module : list->items) add(module.text, style, module.place, std::nullopt);
  }
}

// GPTQ's `dynamic` and AutoRound's `extra_config` change the settings for the modules that their keys match.
void QuantisationConfig::read_packed(const Document& config, const std::string& method) {
  ConfigKeys keys(config);
  of_layers_ = packed_integers(keys, config);
  if (keys.flag("lm_head")) of_head_ = of_layers_;
  spares_head_ = !of_head_ && method != "auto-round";
  const Document* changes = keys.find("dynamic extra_config");
  for (std::size_t i = 0; changes != nullptr && i < changes->items.size(); ++i) {
    const Document& change = changes->items[i];
    ConfigKeys own = keys;
    own.add(change);
    const bool is_signed = matches(change.key, "-:* +:*");
    add(change.key.substr(is_signed ? 2 : 0), method == "auto-round" ? Style::kNames : Style::kFromStart,
        change.key_place, change.key.starts_with("-:") ? std::nullopt : packed_integers(own, change));
  }
  const Document* only = keys.list("modules_in_block_to_quantize");
  if (only == nullptr) return;
  for (const Document& step : only->items) {
    for (const Document& module : step.items) add(module.text, Style::kNames, module.place, of_layers_);
  }
  of_layers_.reset();
}

// A group that names a module goes before one that names its class.
void QuantisationConfig::read_compressed_tensors(const Document& config) {
  for (const Document& group : items_of(config, "config_groups")) {
    // A group may be only the list of its targets, under the name of a scheme.
    const bool is_preset = group.kind == Document::Kind::kList;
    const std::string name = lower_case(group.key);
    const Scheme own = !is_preset                ? of_group(group)
                       : matches(name, "w4a16*") ? scheme(INT4, kUsualGroup, 16)
                                                 : of_algorithm(name, std::nullopt, group);
    const Document* targets = is_preset ? &group : group.find("targets");
    if (targets == nullptr) of_layers_ = of_head_ = own;
    for (std::size_t i = 0; targets != nullptr && i < targets->items.size(); ++i) {
      const Document& target = targets->items[i];
      if (target.text == "Linear") {
        of_layers_ = of_head_ = own;
      } else if (target.text == "Embedding") {
        of_embedding_ = own;
      } else {
        add(target.text, Style::kNames, target.place, own);
      }
    }
  }
}

void QuantisationConfig::read_modelopt(const Document& config) {
  const auto scheme_in = [](const Document& settings) {
    ConfigKeys keys(settings);
    return of_algorithm(keys.word("quant_algo"), keys.count("group_size"), settings);
  };
  const Document* layers = config.find("quantized_layers");
  if (layers == nullptr || layers->items.empty()) {
    of_layers_ = scheme_in(config);
    return;
  }
  for (const Document& layer : layers->items) add(layer.key, Style::kNames, layer.key_place, scheme_in(layer));
}

Scheme QuantisationConfig::scheme_of(ModelChoice::Matrix matrix, std::span<const std::string> names) const {
  const std::optional<int> pattern = patterns_.first_match(names);
  // Patterns are for linear modules, so a wide one does not bring the embedding with it.
  if (matrix == ModelChoice::EMBEDDING) return pattern && !schemes_[*pattern] ? std::nullopt : of_embedding_;
  if (matrix == ModelChoice::HEAD && spares_head_) return std::nullopt;
  if (pattern) return schemes_[*pattern];
  if (matrix == ModelChoice::HEAD) return of_head_;
  return spares_all_but_experts_ && group_of(matrix) != ModelChoice::EXPERTS ? std::nullopt : of_layers_;
}

}  // namespace podsim
