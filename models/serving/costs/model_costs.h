#pragma once

#include <array>
#include <map>
#include <span>
#include <vector>

#include "engine/base/notices.h"
#include "models/serving/costs/health.h"
#include "models/serving/costs/sequence_costs.h"
#include "models/serving/rank_limits.h"
#include "models/serving/site.h"

namespace podsim::serving {

// One pass of a model over a ragged batch. All ranks run one program, so they are padded alike.
struct Pass {
  std::span<const RankBatch> ranks;
  int tokens;   // Of each rank, with padding.
  int sampled;  // The tokens that logits are made for.
};

// What a pass of one model costs on each stage of a replica:
//
//   cost = layers(padded tokens, distinct tokens) + logits(sampled) + the busiest rank's attention and recurrences
//          + the routing of each layer of experts + the vision tower(images)
//
// The layers, the logits and the tower are compiled and simulated on the whole pod when they are first needed, for 1,
// 2, 3, 4, 6, 8, 12, ... tokens and for each state of health. Counts in between are interpolated. The distinct tokens
// decide how many experts are read, and count only while more tokens would read many more.
class ModelCosts {
 public:
  // The site and the notices must outlive it. Errors name fields of the workload.
  ModelCosts(const Site& site, const Architecture& model, const ModelChoice& choice, bool samples, Notices& notices);
  ModelCosts(const ModelCosts&) = delete;
  ModelCosts& operator=(const ModelCosts&) = delete;

  // Adds to each stage's cost, and returns the seconds of all stages that are spent on prompts.
  double add_pass(const Pass& pass, const Health& health, int replica, double times, std::span<StepCost> stages);

  // On each device of the fullest stage.
  double weight_bytes() const;
  double working_bytes(int tokens, int sampled, int images) const;
  void add_cache_to(CacheSize& size) const;

  std::int64_t events() const { return events_; }

 private:
  using Rows = std::vector<StepCost>;
  using Grid = std::array<Rows, 64>;
  struct Tables {
    std::map<std::optional<int>, Grid> layers;  // By the distinct tokens.
    Grid logits;                                // The cost beyond that of one sampled token.
    Grid images;
    Rows least;  // Of a step of one token.
  };
  struct KernelsOfAKind {
    SequenceCosts costs;
    std::vector<double> in_stage;
  };

  TransformerStep step_of(int tokens, int sampled, std::optional<int> distinct = std::nullopt, int images = 0) const;
  KernelsOfAKind& kernels_of(SequenceKernel kernel);
  Rows simulate(const Health& health, const TransformerStep& step);
  Rows simulate_excess(const Health& health, int sampled, int images);

  const Site& site_;
  Notices& notices_;
  bool samples_;
  TransformerStep step_;
  std::vector<KernelsOfAKind> kernels_;
  std::vector<double> routing_seconds_;  // By stage.
  double tokens_for_all_experts_ = 0;
  std::map<const Health*, Tables> tables_;
  std::int64_t events_ = 0;
};

}  // namespace podsim::serving
