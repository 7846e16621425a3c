#pragma once

#include "models/workloads/transformer/step.h"

namespace podsim {

Program lower_transformer(const TransformerStep& step);

}  // namespace podsim
