#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engine/base/notices.h"
#include "models/serving/costs/step_cost.h"
#include "models/serving/sequence.h"
#include "models/workloads/transformer/layer.h"

namespace podsim::serving {

// What one kind of attention, indexer or recurrence takes for a ragged batch, beside its launch. The kernel runs
// sequences one after another, so each is costed alone, with its own new and cached tokens.
class SequenceCosts {
 public:
  // Of one kernel, whose pipeline fills once.
  struct Sum {
    StepCost work;
    double fill = 0;
  };

  // The arguments must outlive it.
  SequenceCosts(const TransformerStep& step, SequenceKernel kernel, const DeviceModel& device, Notices& notices);

  void add(std::span<const Piece> pieces, Sum& sum);
  StepCost total(const Sum& sum) const;

  SequenceKernel kernel() const { return kernel_; }

 private:
  Sum compute(int queries, int keys) const;
  const Sum& remembered(int queries, int keys);

  const TransformerStep& step_;
  SequenceKernel kernel_;
  const DeviceModel& device_;
  Notices& notices_;
  double longest_fill_;
  std::vector<std::vector<std::optional<Sum>>> known_;  // For a few queries, by the pages of their keys.
};

}  // namespace podsim::serving
