#pragma once

#include <optional>

#include "engine/base/notices.h"
#include "models/workloads/hlo/module/module.h"

namespace podsim::hlo {

// Where a module computes a whole array and then only slices it by the device's own index, this computes that shard
// alone, as a TPU does. An all-reduce becomes a reduce-scatter, random bits shrink, and a top_k loses the gather of its
// rows. Nothing if the module has no such work.
std::optional<Module> with_own_shards(const Module& module, Notices& notices);

}  // namespace podsim::hlo
