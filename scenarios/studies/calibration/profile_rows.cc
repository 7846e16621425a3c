#include "scenarios/studies/calibration/profile_rows.h"

#include <algorithm>

#include "analysis/profiles/compare.h"
#include "scenarios/studies/compare.h"

namespace podsim {

ProfileRows::ProfileRows(ScenarioDraft draft) : draft_(std::move(draft)) {
  constexpr std::size_t kMostRows = 50;
  constexpr double kLeastShare = 2e-3;  // Of the largest kind's time. It leaves out the noise of ops of nanoseconds.
  struct Kind {
    std::vector<const Comparison::Instruction*> ops;
    double measured_s = 0;
  };
  const Comparison comparison = compare_scenario(draft_);
  std::map<std::string, Kind> by_key;
  for (const Comparison::Instruction& op : comparison.ops()) {
    // A wait is a difference of other times, and jumps when they change.
    if (op.needs_lengths() || op.is_wait() || op.predicted_s() <= 0 || op.measured_s() <= 0) continue;
    Kind& kind = by_key[kind_key(op)];
    kind.ops.push_back(&op);
    kind.measured_s += op.count() * op.measured_s();
  }
  std::vector<Kind> kinds;
  kinds.reserve(by_key.size());
  double largest_s = 0;
  for (const auto& [key, kind] : by_key) largest_s = std::max(largest_s, kind.measured_s);
  for (auto& [key, kind] : by_key) {
    if (kind.measured_s >= kLeastShare * largest_s) kinds.push_back(std::move(kind));
  }
  std::ranges::stable_sort(kinds, std::greater(), &Kind::measured_s);
  kinds.resize(std::min(kinds.size(), kMostRows));
  for (const Kind& kind : kinds) {
    for (const Comparison::Instruction* op : kind.ops) row_of_[{op->module(), op->name()}] = rows_.size();
    rows_.push_back({kind.ops.front()->name(), kind.measured_s});
  }
}

double ProfileRows::predicted_s(std::size_t row, const Calibration& constants) const {
  const std::lock_guard lock(mutex_);
  std::vector<double>& seconds = predictions_[constants.SerializeAsString()];
  if (!seconds.empty()) return seconds[row];
  ScenarioDraft changed = draft_;
  changed.values().mutable_system()->mutable_override()->mutable_calibration()->MergeFrom(constants);
  const Comparison comparison = compare_scenario(std::move(changed));
  seconds.resize(rows_.size());
  for (const Comparison::Instruction& op : comparison.ops()) {
    if (const auto found = row_of_.find({op.module(), op.name()}); found != row_of_.end())
      seconds[found->second] += op.count() * op.predicted_s();
  }
  return seconds[row];
}

}  // namespace podsim
