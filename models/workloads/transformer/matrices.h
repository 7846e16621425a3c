#pragma once

#include <optional>
#include <vector>

#include "models/workloads/transformer/architecture.h"
#include "models/workloads/transformer/transformer.pb.h"

// What a workload says of each of its model's matrices: how it is stored, and whether it has adapters.
namespace podsim {

using Matrix = ModelChoice::Matrix;

// The group that a matrix belongs to, or the matrix itself if it has none.
Matrix group_of(Matrix matrix);

// The single matrices of one layer, or of the whole model.
std::vector<Matrix> matrices_of(const Architecture& model, const LayerKind& kind);
std::vector<Matrix> matrices_of(const Architecture& model);

// The model's layers, told apart also by the entries of `quantisation` that list them.
std::vector<LayerKind> layers_of(const Architecture& model, const ModelChoice& choice);

// The first entry of `quantisation` that names it.
std::optional<int> quantisation_entry_of(const ModelChoice& choice, Matrix matrix, const LayerKind& kind);

struct Storage {
  DataType weights;
  DataType precision;
  double scale_bytes = 0;  // For each weight.
};

// The embedding and the head multiply in `activations`, unless an entry of `quantisation` says otherwise.
Storage storage_of(const ModelChoice& choice, Matrix matrix, const LayerKind& kind, DataType activations);

bool has_adapters(const TransformerWorkload& work, Matrix matrix);

}  // namespace podsim
