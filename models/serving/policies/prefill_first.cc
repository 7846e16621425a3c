// A step holds prompts or decoding, as in SGLang and JetStream. Decoding stalls for as long as any rank has a prompt
// that it can admit, since all ranks run one program.
#include "models/serving/policies/schedulers.h"

namespace podsim::serving {

void schedule_prefill_first(std::span<Rank> ranks, std::span<RankBatch> batches) {
  bool has_prompts = false;
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    ranks[i].add_prompts(batches[i], true);
    has_prompts = has_prompts || !batches[i].prompts.empty();
  }
  if (has_prompts) return;
  for (std::size_t i = 0; i < ranks.size(); ++i) ranks[i].add_decodes(batches[i]);
}

}  // namespace podsim::serving
