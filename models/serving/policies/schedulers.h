#pragma once

#include <span>

#include "models/serving/rank.h"

// A scheduler fills the next step of a replica, which has an empty batch for each of its ranks.
namespace podsim::serving {

using Scheduler = void (*)(std::span<Rank> ranks, std::span<RankBatch> batches);

void schedule_prefill_first(std::span<Rank> ranks, std::span<RankBatch> batches);
void schedule_chunked_prefill(std::span<Rank> ranks, std::span<RankBatch> batches);

}  // namespace podsim::serving
