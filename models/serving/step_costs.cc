#include "models/serving/step_costs.h"

#include <algorithm>
#include <bit>

#include "models/pod/run/executor.h"
#include "models/workloads/transformer/lower_transformer.h"

namespace podsim {
namespace {

constexpr int kPageTokens = 16;

// The grid points round a value, each with its weight.
std::array<std::pair<int, double>, 2> neighbours(double value) {
  const auto power = static_cast<int>(std::bit_floor(static_cast<unsigned>(value)));
  const int step = std::max(1, power / 2);
  const int below = value >= power + step ? power + step : power;
  const double share = (value - below) / step;
  return {{{below, 1 - share}, {below + step, share}}};
}

}  // namespace

StepCosts::StepCosts(const Pod& pod, const Placement& placement, const RunOptions& options, const Architecture& model,
                     const ModelChoice& choice, Warnings& warnings)
    : pod_(pod), placement_(placement), options_(options), model_(model), choice_(choice), warnings_(warnings) {}

TransformerStep StepCosts::step_for(TransformerWorkload::Phase phase, int sequences_per_device, int length) const {
  const int context = placement_.axis_size("context");
  TransformerWorkload work;
  *work.mutable_choice() = choice_;
  work.set_phase(phase);
  work.set_batch(std::int64_t{sequences_per_device} * batch_ways() * replicas());
  work.set_sequence((length + context - 1) / context * context);
  return resolve_step(work, model_, placement_, pod_);
}

const StepCost& StepCosts::simulated(TransformerWorkload::Phase phase, int sequences_per_device, int length) {
  const auto [known, is_new] = known_.try_emplace({phase, sequences_per_device, length});
  StepCost& cost = known->second;
  if (!is_new) return cost;
  const Program program = lower_transformer(step_for(phase, sequences_per_device, length), pod_);
  const FoldedPlan plan(pod_, placement_, program, options_, warnings_);
  const RunRecord record = execute(plan);
  events_ += record.events;
  return cost = {to_seconds(record.time), record.mean_busy_seconds(plan.folding, Unit::kMxu),
                 record.mean_busy_seconds(plan.folding, Unit::kVpu),
                 record.mean_busy_seconds(plan.folding, Unit::kHbm)};
}

StepCost StepCosts::interpolate(TransformerWorkload::Phase phase, int sequences, double length) {
  const int per_device = (sequences + batch_ways() - 1) / batch_ways();
  StepCost cost;
  for (const auto& [batch, batch_weight] : neighbours(per_device)) {
    for (const auto& [tokens, length_weight] : neighbours(length)) {
      if (batch_weight * length_weight > 0) cost.add(simulated(phase, batch, tokens), batch_weight * length_weight);
    }
  }
  return cost;
}

double StepCosts::cache_bytes(int tokens) {
  const int pages = (tokens + kPageTokens - 1) / kPageTokens;
  const auto [known, is_new] = cache_by_pages_.try_emplace(pages);
  if (is_new) {
    known->second =
        most_cache_bytes_per_sequence(step_for(TransformerWorkload::DECODE, 1, pages * kPageTokens)) / batch_ways();
  }
  return known->second;
}

double StepCosts::weight_bytes() const { return most_weight_bytes(step_for(TransformerWorkload::PREFILL, 1, 1)); }

double StepCosts::working_bytes(int prefill_tokens) const {
  return most_working_bytes(step_for(TransformerWorkload::PREFILL, 1, prefill_tokens), pod_);
}

}  // namespace podsim
