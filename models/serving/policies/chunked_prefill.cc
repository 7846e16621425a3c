// Decoding goes first, and prompts are cut to fill the rest of the step, as in vLLM. A step that had to preempt admits
// no one.
#include "models/serving/policies/schedulers.h"

namespace podsim::serving {

void schedule_chunked_prefill(std::span<Rank> ranks, std::span<RankBatch> batches) {
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    const int preemptions = ranks[i].preemptions();
    ranks[i].add_decodes(batches[i]);
    ranks[i].add_prompts(batches[i], ranks[i].preemptions() == preemptions);
  }
}

}  // namespace podsim::serving
