#pragma once

#include "models/program/ops.h"
#include "models/workloads/transformer/step.h"

namespace podsim {

// Hides a layer's collectives over `tensor` as the compiler does.
//
// A collective matmul works on the rows that have arrived while the rest travel, so only one shard's rows are left for
// after a gather, or needed before a scatter. In decoding, the next weights load into on-chip memory during an
// all-reduce.
ops::List overlap_tensor_collectives(ops::List list, const TransformerStep& step);

}  // namespace podsim
