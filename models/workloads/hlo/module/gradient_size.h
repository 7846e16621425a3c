#pragma once

#include "models/workloads/hlo/module/module.h"

namespace podsim::hlo {

// The bytes of one device's gradients: those of the floating-point arguments that the step returns updated, without the
// optimizer's moments. Zero if its metadata shows that it has no backward pass.
double gradient_bytes(const Module& module);

}  // namespace podsim::hlo
