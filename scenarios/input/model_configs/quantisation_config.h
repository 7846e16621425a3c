#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/base/notices.h"
#include "models/workloads/transformer/transformer.pb.h"
#include "scenarios/input/model_configs/module_patterns.h"

namespace podsim {

// What a quantiser has written of a checkpoint: a `quantization_config`, or a file of its own.
class QuantisationConfig {
 public:
  // The types of a module, without `matrices` or `layers`. None if it is not quantised.
  using Scheme = std::optional<ModelChoice::Quantisation>;

  // Throws an InputError at the place of what podsim cannot model.
  QuantisationConfig(const Document& config, Notices& notices);

  // `names` are the ways in which a checkpoint may spell the matrix's module.
  Scheme scheme_of(ModelChoice::Matrix matrix, std::span<const std::string> names) const;

  std::optional<DataType> kv_cache() const { return kv_cache_; }
  bool has_layer_patterns() const { return has_layer_patterns_; }  // Beyond those for the embedding and the head.

 private:
  using Style = ModulePatterns::Style;

  void add(std::string pattern, Style style, const Document::Place& place, const Scheme& scheme);
  void spare(const Document& config, Style style);
  void read_packed(const Document& config, const std::string& method);
  void read_compressed_tensors(const Document& config);
  void read_modelopt(const Document& config);

  ModulePatterns patterns_;
  std::vector<Scheme> schemes_;  // By pattern.
  Scheme of_layers_;             // These three hold where no pattern matches.
  Scheme of_head_;
  Scheme of_embedding_;
  bool spares_all_but_experts_ = false;
  bool spares_head_ = false;  // Whatever the patterns say.
  bool has_layer_patterns_ = false;
  std::optional<DataType> kv_cache_;
};

}  // namespace podsim
