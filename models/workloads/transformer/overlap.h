#pragma once

#include "models/program/ops.h"
#include "models/workloads/transformer/step.h"

namespace podsim {

// Hides a layer's collectives over `tensor` as the compiler does.
//
// A collective matmul works on the rows that have arrived while the rest travel, so only one shard's rows are left for
// after a gather, or needed before a scatter. In decoding, weights and the cache load into on-chip memory a layer
// ahead, as far as they fit, so that HBM stays busy during the all-reduces.
ops::List overlap_tensor_collectives(ops::List list, const TransformerStep& step);

}  // namespace podsim
