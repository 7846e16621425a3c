#pragma once

#include <array>
#include <map>
#include <span>
#include <vector>

#include "engine/base/notices.h"
#include "models/pod/options.pb.h"
#include "models/serving/costs/health.h"
#include "models/serving/costs/sequence_costs.h"
#include "models/serving/rank_limits.h"

namespace podsim::serving {

// Where steps run.
struct Site {
  const Pod& pod;
  const Placement& placement;
  const RunOptions& options;
  ReplicaLayout layout;
};

// One pass of a model over a ragged batch. All ranks run one program, so they are padded alike.
struct Pass {
  std::span<const RankBatch> ranks;
  int tokens;   // Of each rank, with padding.
  int sampled;  // The tokens that logits are made for.
};

// What a pass of one model costs on each stage of a replica:
//
//   cost = layers(tokens) + logits(sampled) + the busiest rank's attention and recurrences
//
// The first two are compiled and simulated on the whole pod when they are first needed, for 1, 2, 3, 4, 6, 8, 12, ...
// tokens and for each state of health. Counts in between, which a stack's buckets never are, are interpolated.
class ModelCosts {
 public:
  // The site and the notices must outlive it. Errors name fields of the workload.
  ModelCosts(const Site& site, const Architecture& model, const ModelChoice& choice, Notices& notices);
  ModelCosts(const ModelCosts&) = delete;
  ModelCosts& operator=(const ModelCosts&) = delete;

  // Adds to each stage's cost, and returns the seconds of all stages that are spent on prompts.
  double add_pass(const Pass& pass, const Health& health, int replica, double times, std::span<StepCost> stages);

  // On each device of the fullest stage.
  double weight_bytes() const;
  double working_bytes(int tokens, int sampled) const;
  void add_cache_to(CacheSize& size) const;

  std::int64_t events() const { return events_; }

 private:
  using Rows = std::vector<StepCost>;
  using Grid = std::array<Rows, 64>;
  struct Tables {
    Grid layers;
    Grid logits;  // Beyond those of one token.
    Rows logits_of_one;
  };
  struct KernelsOfAKind {
    SequenceCosts costs;
    std::vector<double> in_stage;
  };

  TransformerStep step_of(int tokens, int sampled) const;
  KernelsOfAKind& kernels_of(SequenceKernel kernel);
  Rows simulate(const Health& health, int tokens, int sampled);
  Rows simulate_layers(const Health& health, int tokens);
  Rows simulate_logits(const Health& health, int sampled);

  const Site& site_;
  Notices& notices_;
  TransformerStep step_;
  std::vector<KernelsOfAKind> kernels_;
  std::map<const Health*, Tables> tables_;
  std::int64_t events_ = 0;
};

}  // namespace podsim::serving
