#pragma once

#include <map>
#include <optional>
#include <string>

#include "engine/base/notices.h"
#include "models/serving/costs/model_costs.h"
#include "models/serving/draft.h"
#include "models/serving/serving.pb.h"

namespace podsim::serving {

struct Models {
  const Architecture& served;
  const std::optional<Draft>& draft;
};

// What a step costs as a stack runs it: padded to its buckets, with the draft model's passes, sampling and the host.
class StepCosts {
 public:
  // All arguments must outlive it. Errors name fields of the workload.
  StepCosts(const Site& site, const ServingWorkload& workload, const Models& models, Notices& notices);

  const Site& site() const { return site_; }
  const Health& health_at(Duration time);

  // Sets each stage's cost, and returns the share of the step's time that is spent on prompts. With `follows_a_step`,
  // the host's work can overlap the previous step.
  double price(std::span<const RankBatch> ranks, const Limits& limits, const Health& health, int replica,
               bool follows_a_step, std::span<StepCost> stages);

  // On each device of the fullest stage.
  double weight_bytes() const;
  double working_bytes(int tokens, int sampled, int images) const;
  CacheSize cache_size() const;

  // The engine's events in the simulations behind the costs.
  std::int64_t events() const { return served_.events() + (draft_ ? draft_->events() : 0); }

 private:
  int padded_tokens(int tokens) const;
  int padded_requests(int requests, const Limits& limits) const;
  std::span<const RankBatch> with_all_slots(std::span<const RankBatch> ranks, const Limits& limits, int slot_tokens);
  std::span<const RankBatch> with_one_draft_each(std::span<const RankBatch> ranks);

  const Site& site_;
  const Server& server_;
  bool mixes_prompts_;  // Prefill and decode share a step.
  bool samples_;        // A server that only embeds makes no logits.
  int last_bucket_;
  double logit_bytes_;  // Of one token.
  ModelCosts served_;
  std::optional<ModelCosts> draft_;
  std::map<std::string, Health> healths_;  // By their faults.
  std::vector<RankBatch> slots_;
  std::vector<RankBatch> drafts_;
};

}  // namespace podsim::serving
