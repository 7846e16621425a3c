#pragma once

#include <map>
#include <vector>

#include "engine/sim/fair_share.h"
#include "models/serving/costs/step_cost.h"
#include "models/serving/gap_histogram.h"
#include "models/serving/rank.h"

namespace podsim::serving {

// The results of serving one stream of requests.
class Record {
 public:
  std::vector<RequestRecord> requests;
  GapHistogram gaps;
  Duration time{};
  std::int64_t events = 0;

  StepCost work;              // Summed over all stages of all replicas.
  double prompt_seconds = 0;  // The part of its time that is spent on prompts.
  double decode_steps = 0;
  double decoded_requests = 0;  // Summed over those steps.

  int preemptions = 0;
  int restarts = 0;
  std::int64_t cache_peak = 0;
  std::int64_t host_cache_peak = 0;  // Of one device's share.
  double transfer_bytes = 0;
  double transfer_dcn_bytes = 0;
  std::map<ResourceId, double> transfer_seconds;  // By link, at its nominal rate.

  void add_work(std::span<const StepCost> stages, double prompt_share);
  void add_step(std::span<const RankBatch> batches);
  void add_rank(const Rank& rank);

  // Call it before the sequence counts the tokens. Tokens that come together have no gap between them.
  void add_tokens(Sequence& sequence, int tokens, Duration now);

 private:
  Duration last_gap_{};  // Most sequences of a step have the same gap, so equal ones are counted together.
  std::int64_t equal_gaps_ = 0;
};

}  // namespace podsim::serving
