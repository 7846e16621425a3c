#pragma once

#include "models/workloads/hlo/module.h"

namespace podsim::hlo {

// What to do in place of a file that is not partitioned HLO.
inline constexpr const char* kRecipe =
    "dump the module right after the SPMD partitioner: jax.jit(f).lower(*args).compile({\"xla_dump_to\": folder, "
    "\"xla_dump_hlo_pass_re\": \"spmd-partitioning\"}) writes *after_spmd-partitioning*; see docs/hlo.md";

// The text must outlive the module. Errors are placed in `file`.
Module parse_module(std::string_view text, std::string file);

}  // namespace podsim::hlo
