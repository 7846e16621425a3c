#include "models/workloads/transformer/matrices.h"

#include <algorithm>
#include <array>
#include <set>

namespace podsim {
namespace {

using Choice = ModelChoice;

template <typename List>
bool lists(const List& matrices, Matrix matrix) {
  return std::ranges::any_of(matrices, [&](int named) { return named == matrix || named == group_of(matrix); });
}

bool is_of_vocabulary(Matrix matrix) { return matrix == Choice::EMBEDDING || matrix == Choice::HEAD; }

}  // namespace

// In the schema, each group stands before its members.
Matrix group_of(Matrix matrix) {
  if (matrix >= Choice::INDEXER) return matrix;
  for (const Matrix group : {Choice::RECURRENCE, Choice::EXPERTS, Choice::SHARED_EXPERT, Choice::MLP}) {
    if (matrix >= group) return group;
  }
  return Choice::ATTENTION;
}

std::vector<Matrix> matrices_of(const Architecture& model, const LayerKind& kind) {
  std::set<Matrix> all;
  const auto add_mlp = [&](Matrix gate, Matrix up, Matrix down) {
    all.insert({model.gated_mlp() ? gate : up, up, down});
  };
  for (const Block block : kind.blocks) {
    if (block == Architecture::MLP) {
      add_mlp(Choice::MLP_GATE, Choice::MLP_UP, Choice::MLP_DOWN);
    } else if (block == Architecture::EXPERTS) {
      add_mlp(Choice::EXPERT_GATE, Choice::EXPERT_UP, Choice::EXPERT_DOWN);
      if (model.shared_d_ff() > 0) add_mlp(Choice::SHARED_GATE, Choice::SHARED_UP, Choice::SHARED_DOWN);
      if (model.expert_d_model() > 0) all.insert(Choice::OTHER);
    } else if (block == Architecture::DELTA_NET || block == Architecture::MAMBA) {
      all.insert({Choice::RECURRENCE_IN, Choice::RECURRENCE_OUT});
    } else {
      all.insert({Choice::Q, Choice::K, Choice::V, Choice::OUT_PROJ});
      if (model.kv_rank() > 0) all.insert({model.q_rank() > 0 ? Choice::Q_LATENT : Choice::Q, Choice::KV_LATENT});
      if (block == Architecture::SPARSE_ATTENTION) all.insert(Choice::INDEXER);
    }
  }
  if (model.layer_embedding_dim() > 0) all.insert(Choice::OTHER);
  return {all.begin(), all.end()};
}

std::vector<Matrix> matrices_of(const Architecture& model) {
  std::set<Matrix> all = {Choice::EMBEDDING, Choice::HEAD};
  for (const auto& [kind, count] : count_kinds(layers_of(model))) {
    for (const Matrix matrix : matrices_of(model, kind)) all.insert(matrix);
  }
  return {all.begin(), all.end()};
}

std::vector<LayerKind> layers_of(const Architecture& model, const ModelChoice& choice) {
  std::vector<LayerKind> layers = layers_of(model);
  for (int entry = 0; entry < choice.quantisation_size(); ++entry) {
    for (const int layer : choice.quantisation(entry).layers()) {
      if (layer < std::ssize(layers)) layers[layer].quantisation_entries.push_back(entry);
    }
  }
  return layers;
}

std::optional<int> quantisation_entry_of(const ModelChoice& choice, Matrix matrix, const LayerKind& kind) {
  for (int index = 0; index < choice.quantisation_size(); ++index) {
    const ModelChoice::Quantisation& entry = choice.quantisation(index);
    if (entry.matrices().empty() ? is_of_vocabulary(matrix) : !lists(entry.matrices(), matrix)) continue;
    if (entry.layers().empty() || std::ranges::count(kind.quantisation_entries, index) > 0) return index;
  }
  return std::nullopt;
}

Storage storage_of(const ModelChoice& choice, Matrix matrix, const LayerKind& kind, DataType activations) {
  const DataType usual = is_of_vocabulary(matrix) ? activations : choice.precision();
  const bool is_given = group_of(matrix) == Choice::EXPERTS && choice.has_expert_weights();
  const std::optional<int> index = quantisation_entry_of(choice, matrix, kind);
  if (!index) return {is_given ? choice.expert_weights() : choice.weights(), usual};
  const ModelChoice::Quantisation& entry = choice.quantisation(*index);
  const DataType precision = entry.has_precision() ? entry.precision() : usual;
  if (is_given && choice.expert_weights() != entry.weights()) return {choice.expert_weights(), precision};
  return {entry.weights(), precision, entry.has_group() ? entry.scale_bits() / 8 / entry.group() : 0};
}

bool has_adapters(const TransformerWorkload& work, Matrix matrix) {
  constexpr std::array<int, 3> kUsual = {Choice::ATTENTION, Choice::MLP, Choice::SHARED_EXPERT};
  if (work.phase() != TransformerWorkload::TRAIN || !work.has_lora_rank()) return false;
  return work.lora_matrices().empty() ? lists(kUsual, matrix) : lists(work.lora_matrices(), matrix);
}

}  // namespace podsim
