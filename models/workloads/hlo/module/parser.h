#pragma once

#include "models/workloads/hlo/module/module.h"

namespace podsim::hlo {

// What to do in place of a file that is not partitioned HLO.
inline constexpr const char* kRecipe =
    "podsim's Python package and its `podsim` command partition a module themselves; or give XLA's dump "
    "*after_spmd-partitioning*; see docs/hlo.md";

// As text, or as bytecode.
bool is_stablehlo(std::string_view content);

// The text must outlive the module. Errors are placed in `file`.
Module parse_module(std::string_view text, std::string file);

}  // namespace podsim::hlo
