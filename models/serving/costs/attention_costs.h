#pragma once

#include <optional>
#include <span>
#include <vector>

#include "models/serving/costs/step_cost.h"
#include "models/serving/sequence.h"
#include "models/workloads/transformer/architecture.h"
#include "models/workloads/transformer/step.h"

namespace podsim::serving {

// What the attention kernel of one kind of layer takes for a ragged batch, beside its launch. The kernel runs sequences
// one after another, so each is costed alone, with its own new and cached tokens.
class AttentionCosts {
 public:
  // Of one kernel, whose pipeline fills once.
  struct Sum {
    StepCost work;
    double fill = 0;
  };

  // The arguments must outlive it.
  AttentionCosts(const TransformerStep& step, const AttentionShape& shape, const DeviceModel& device,
                 Warnings& warnings);

  void add(std::span<const Piece> pieces, Sum& sum);
  StepCost total(const Sum& sum) const;

  bool has_window() const { return shape_.window > 0; }

 private:
  Sum compute(int queries, int keys) const;
  const Sum& remembered(int queries, int keys);

  const TransformerStep& step_;
  AttentionShape shape_;
  const DeviceModel& device_;
  Warnings& warnings_;
  double longest_fill_;
  std::vector<std::vector<std::optional<Sum>>> known_;  // For a few queries, by the pages of their keys.
};

}  // namespace podsim::serving
