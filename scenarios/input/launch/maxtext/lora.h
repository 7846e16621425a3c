#pragma once

#include <string>
#include <vector>

#include "models/workloads/transformer/matrices.h"
#include "scenarios/input/document.h"

// MaxText chooses LoRA's matrices by a regular expression for their paths.
namespace podsim {

// Those of the model's that `lora.lora_module_path` matches. Throws an InputError at its place.
std::vector<Matrix> read_lora_path(const Document& path, const Architecture& model);

// Whether MaxText can adapt it.
bool has_lora_path(Matrix matrix);

std::string lora_path_of(const std::vector<Matrix>& matrices);

// The model's matrices that have adapters.
std::vector<Matrix> adapted_matrices(const TransformerWorkload& work, const Architecture& model);

}  // namespace podsim
