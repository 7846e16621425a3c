#include "models/serving/costs/sequence_costs.h"

#include <algorithm>

#include "models/kernels/kernel_cost.h"

namespace podsim::serving {
namespace {

constexpr int kMostRememberedQueries = 16;
constexpr int kKeysInPage = 16;  // Decoding is taken to read whole pages of this size.
constexpr int kKeysThatFillAnyPipeline = 1 << 24;

}  // namespace

SequenceCosts::SequenceCosts(const TransformerStep& step, SequenceKernel kernel, const DeviceModel& device,
                             Notices& notices)
    : step_(step),
      kernel_(kernel),
      device_(device),
      notices_(notices),
      longest_fill_(compute(kKeysThatFillAnyPipeline, kKeysThatFillAnyPipeline).fill),
      known_(kMostRememberedQueries + 1) {}

SequenceCosts::Sum SequenceCosts::compute(int queries, int keys) const {
  Attention::Sequences one;
  one.set_queries(queries);
  one.set_keys(keys);
  const OpCost cost = kernel_cost(ragged_kernel(step_, kernel_, {&one, 1}), device_, notices_).value_or(OpCost());
  return {{device_.seconds_alone(cost) - cost.latency, cost.mxu_seconds, cost.vpu_seconds, cost.hbm_seconds},
          cost.latency - device_.calibration().op_launch()};
}

const SequenceCosts::Sum& SequenceCosts::remembered(int queries, int keys) {
  const int pages = (keys + kKeysInPage - 1) / kKeysInPage;
  std::vector<std::optional<Sum>>& by_pages = known_[queries];
  if (pages >= std::ssize(by_pages)) by_pages.resize(pages + 1);
  std::optional<Sum>& known = by_pages[pages];
  return known ? *known : known.emplace(compute(queries, pages * kKeysInPage));
}

void SequenceCosts::add(std::span<const Piece> pieces, Sum& sum) {
  Sum all = sum;
  for (const Piece& piece : pieces) {
    const bool is_short = piece.queries <= kMostRememberedQueries;
    const Sum one = is_short ? remembered(piece.queries, piece.keys) : compute(piece.queries, piece.keys);
    all.work.add(one.work);
    all.fill += one.fill;
  }
  sum = all;
}

StepCost SequenceCosts::total(const Sum& sum) const {
  StepCost cost = sum.work;
  cost.seconds += std::min(sum.fill, longest_fill_);
  return cost;
}

}  // namespace podsim::serving
