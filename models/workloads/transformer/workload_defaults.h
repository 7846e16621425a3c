#pragma once

#include <string>

#include "engine/base/notices.h"
#include "models/workloads/transformer/step.h"

namespace podsim {

// Fills in the defaults that depend on the phase or the chip, and warns of fields that have no effect.
void complete_workload(TransformerWorkload& work, const Architecture& model, const Chip& chip, Notices& notices);

// The mesh for a scenario that gives none.
std::string default_mesh(const TransformerWorkload& work, const Architecture& model, int devices_per_slice);

// Warns of fields that have no effect on this mesh, and of heads that it pads.
void warn_of_mesh(const TransformerStep& step, Notices& notices);

}  // namespace podsim
