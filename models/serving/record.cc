#include "models/serving/record.h"

#include <algorithm>
#include <utility>

namespace podsim::serving {

void Record::add_work(std::span<const StepCost> stages, double prompt_share) {
  for (const StepCost& stage : stages) {
    work.add(stage);
    prompt_seconds += prompt_share * stage.seconds;
  }
}

void Record::add_step(std::span<const RankBatch> batches) {
  std::size_t decodes = 0;
  for (const RankBatch& batch : batches) decodes += batch.decodes.size();
  decode_steps += decodes > 0 ? 1 : 0;
  decoded_requests += static_cast<double>(decodes);
  gaps.add(last_gap_, std::exchange(equal_gaps_, 0));
}

void Record::add_rank(const Rank& rank) {
  preemptions += rank.preemptions();
  cache_peak = std::max(cache_peak, rank.pool().peak_bytes());
  host_cache_peak = std::max(host_cache_peak, rank.pool().host_peak_bytes());
}

void Record::add_tokens(Sequence& sequence, int tokens, Duration now) {
  RequestRecord& times = sequence.times;
  if (sequence.generated == 0) {
    times.first_token = now;
  } else {
    const Duration gap = now - times.last_token;
    if (gap != last_gap_) gaps.add(std::exchange(last_gap_, gap), std::exchange(equal_gaps_, 0));
    ++equal_gaps_;
    gaps.add({}, tokens - 1);
    times.longest_gap = std::max(times.longest_gap, gap);
  }
  times.last_token = now;
}

}  // namespace podsim::serving
