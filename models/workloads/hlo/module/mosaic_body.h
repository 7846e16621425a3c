#pragma once

#include <optional>
#include <string>

#include "models/workloads/hlo/module/module.h"

namespace podsim::hlo {

// What a Pallas kernel's code says of it. That does not depend on how much JAX kept of its locations.
struct MosaicBody {
  std::string function;  // The `name` of its pallas_call, or else that of its Python function.
  bool has_iota = false;
};

// Nothing if the call has no body, or none that can be read.
std::optional<MosaicBody> read_mosaic_body(const Instruction& call);

}  // namespace podsim::hlo
