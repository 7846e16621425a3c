#pragma once

#include <optional>

#include "engine/base/notices.h"
#include "models/workloads/hlo/module/module.h"

namespace podsim::hlo {

// The module in which what is made whole, and then only sliced by the device's own index, is made for that shard alone,
// as on a TPU. An all-reduce becomes a reduce-scatter, random bits shrink, and a top_k loses the gather of its rows.
// Nothing if the module has no such work.
std::optional<Module> with_own_shards(const Module& module, Notices& notices);

}  // namespace podsim::hlo
