#include "scenarios/input/model_configs/stored_types.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "engine/base/text.h"
#include "models/workloads/transformer/matrices.h"

namespace podsim {
namespace {

constexpr int kMostLayers = 1000;

class ModuleNames {
 public:
  explicit ModuleNames(const TextConfig& config)
      : usual_(*hugging_face_facts("modules").find("usual")), is_nested_(config.is_nested()) {
    const Document* name = config.family().find("modules");
    own_ = name != nullptr ? hugging_face_facts("modules").find(name->text) : &usual_;
  }

  bool are_known() const { return own_ != nullptr; }

  std::vector<std::string> of(Matrix matrix, std::optional<int> layer) const {
    std::vector<std::string> names;
    for (const std::string_view module : spellings(lower_case(ModelChoice::Matrix_Name(matrix)))) {
      if (!layer) {
        names.emplace_back(module);
        continue;
      }
      for (const std::string_view stack : spellings(is_nested_ ? "nested_layers" : "layers"))
        names.push_back(fmt::format("{}.{}.{}", stack, *layer, module));
    }
    return names;
  }

 private:
  std::vector<std::string_view> spellings(const std::string& key) const {
    return split((own_ != nullptr && own_->find(key) != nullptr ? *own_ : usual_).find(key)->text, ' ');
  }

  const Document& usual_;
  const Document* own_;
  bool is_nested_;
};

}  // namespace

std::vector<ModelChoice::Quantisation> stored_types(const QuantisationConfig& quantised, const TextConfig& config,
                                                    const Architecture& model, Notices& notices) {
  const std::vector<LayerKind> layers = layers_of(model);
  if (layers.size() > kMostLayers)
    throw config.own().error("podsim reads the types of at most 1,000 layers", "give `weights` in the scenario");
  const ModuleNames names(config);
  if (!names.are_known() && quantised.has_layer_patterns()) {
    notices.warn("unknown_modules",
                 "podsim does not know what this family calls its modules, so it may miss some that the checkpoint "
                 "spares; `quantisation` gives each matrix's type");
  }
  std::map<Matrix, std::map<std::string, std::vector<int>>> layers_by_scheme;  // A spared matrix has an empty one.
  const auto ask = [&](Matrix matrix, std::optional<int> layer) {
    const auto scheme = quantised.scheme_of(matrix, names.of(matrix, layer));
    layers_by_scheme[matrix][scheme ? scheme->SerializeAsString() : ""].push_back(layer.value_or(0));
  };
  for (int layer = 0; layer < std::ssize(layers); ++layer) {
    for (const Matrix matrix : matrices_of(model, layers[layer])) ask(matrix, layer);
  }
  ask(ModelChoice::EMBEDDING, std::nullopt);
  if (!model.tied_embedding()) ask(ModelChoice::HEAD, std::nullopt);

  // A matrix's usual scheme lists no layers, so that it also holds in those that an override adds. It comes last.
  std::map<std::pair<std::vector<int>, std::string>, std::vector<Matrix>, std::greater<>> alike;
  for (const auto& [matrix, schemes] : layers_by_scheme) {
    const auto usual = std::ranges::max_element(schemes, {}, [](const auto& own) { return own.second.size(); });
    for (const auto& [scheme, own] : schemes) {
      if (scheme != usual->first) alike[{own, scheme}].push_back(matrix);
    }
    if (!usual->first.empty()) alike[{{}, usual->first}].push_back(matrix);
  }
  std::vector<ModelChoice::Quantisation> entries;
  for (const auto& [shared, matrices] : alike) {
    ModelChoice::Quantisation& entry = entries.emplace_back();
    entry.set_weights(BF16);
    entry.MergeFromString(shared.second);
    entry.mutable_layers()->Add(shared.first.begin(), shared.first.end());
    for (const Matrix matrix : matrices) entry.add_matrices(matrix);
  }
  return entries;
}

}  // namespace podsim
