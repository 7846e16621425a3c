#include "analysis/profiles/compare.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/profiles/misses.h"
#include "analysis/profiles/roofline.h"
#include "analysis/report/ranking.h"
#include "analysis/summary/stored_notices.h"
#include "models/workloads/profile/replay.h"

namespace podsim {
namespace {

using Totals = google::protobuf::RepeatedPtrField<Comparison::Total>;

double missed_seconds(const Comparison::Instruction& op) {
  return op.count() * std::abs(op.predicted_s() - op.measured_s());
}

// "fusion.12" is of the family "fusion".
std::string_view family_of(std::string_view name) { return name.substr(0, name.find_last_not_of("0123456789.") + 1); }

Comparison::Instruction measured_row(const ProfiledOp& op, const ProfiledModule& module, double cores) {
  Comparison::Instruction row;
  row.set_name(op.instruction.name);
  row.set_module(module.name);
  row.set_category(op.instruction.category.empty() ? "unknown" : op.instruction.category);
  row.set_count(op.count / cores);
  row.set_measured_s(op.seconds);
  return row;
}

// `key_of` says which ops go together. `describe` names a total after its first op.
template <typename KeyOf, typename Describe>
Totals totals_by(const Comparison& comparison, const KeyOf& key_of, const Describe& describe) {
  Totals totals;
  Grouper<std::string, Comparison::Total> groups(totals);
  for (const Comparison::Instruction& op : comparison.ops()) {
    Comparison::Total& total = groups[key_of(op)];
    if (!total.has_name()) describe(op, total);
    total.set_instructions(total.instructions() + 1);
    total.set_count(total.count() + op.count());
    total.set_measured_s(total.measured_s() + op.count() * op.measured_s());
    total.set_predicted_s(total.predicted_s() + op.count() * op.predicted_s());
    total.set_roofline_s(total.roofline_s() + op.count() * op.roofline_s());
    total.set_missed_s(total.missed_s() + missed_seconds(op));
    if (op.needs_lengths()) total.set_needs_lengths(true);
  }
  rank(totals, [](const Comparison::Total& total) { return total.missed_s(); });
  return totals;
}

void add_totals(Comparison& comparison) {
  using Row = Comparison::Instruction;
  const auto category = [](const Row& op) { return op.category(); };
  const auto source = [](const Row& op) { return op.source().empty() ? "unknown" : op.source(); };
  const auto named_by = [&](const auto& key_of) {
    return totals_by(comparison, key_of, [&](const Row& op, Comparison::Total& total) { total.set_name(key_of(op)); });
  };
  *comparison.mutable_categories() = named_by(category);
  *comparison.mutable_sources() = named_by(source);
  *comparison.mutable_kinds() = totals_by(comparison, kind_key, [](const Row& op, Comparison::Total& total) {
    total.set_name(op.name());
    if (op.has_differs()) total.set_differs(op.differs());
  });

  const auto kind_and_reason = [](const Row& op) { return op.has_reason() ? kind_key(op) + op.reason() : ""; };
  const auto with_reason = [](const Row& op, Comparison::Total& total) {
    total.set_name(op.name());
    total.set_reason(op.reason());
  };
  for (Comparison::Total& total : totals_by(comparison, kind_and_reason, with_reason)) {
    if (!total.reason().empty()) *comparison.add_far_from_roofline() = std::move(total);
  }
  rank(*comparison.mutable_far_from_roofline(),
       [](const Comparison::Total& total) { return total.measured_s() - total.roofline_s(); });

  double scored = 0;
  double missed = 0;
  for (const Row& op : comparison.ops()) {
    comparison.set_measured_s(comparison.measured_s() + op.count() * op.measured_s());
    comparison.set_predicted_s(comparison.predicted_s() + op.count() * op.predicted_s());
    if (op.needs_lengths()) continue;
    scored += op.count() * op.measured_s();
    missed += missed_seconds(op);
  }
  comparison.set_weighted_error(scored > 0 ? missed / scored : 0);
}

}  // namespace

std::string kind_key(const Comparison::Instruction& op) {
  // Waits differ by what happens to hide them, so they are of one kind whatever is predicted.
  return fmt::format("{} {} {} {} {}", family_of(op.name()), op.category(), op.matmul_flops(), op.hbm_bytes(),
                     op.is_wait() ? 0 : op.predicted_s());
}

Comparison compare_profile(const Profile& profile, const DescribedProfile& described, const ProfileWorkload& workload,
                           const Pod& pod, const MeshSpec& mesh, Notices notices) {
  Comparison comparison;
  comparison.set_chip(pod.device.chip().name());
  if (!profile.device.empty()) comparison.set_device(profile.device);
  notices.add(described.notices);
  const int chips = pod.fabric.chips_per_host();
  const double cores = profile.sums_cores ? chips * pod.fabric.devices_per_chip() * described.cores_per_device : 1;
  const double sparse_cores = profile.sums_cores ? chips * std::max(1, pod.device.chip().sparse_cores()) : 1;

  const std::size_t chosen = chosen_module(profile, workload);
  for (std::size_t index = 0; index < profile.modules.size(); ++index) {
    if (workload.has_module() && index != chosen) continue;
    const ProfiledModule& module = profile.modules[index];
    const DescribedModule& own = described.modules[index];
    Comparison::Module& listed = *comparison.add_modules();
    listed.set_name(module.name);
    listed.set_executions(module.executions / cores);
    listed.set_typical_s(module.executions > 0 ? module.typical.seconds : module.busy_seconds());
    listed.set_has_proto(!module.proto.empty());
    const std::vector<OpPrediction> predictions = predict_ops(own, module.typical, pod, mesh, notices);
    for (std::size_t i = 0; i < module.ops.size(); ++i) {
      const DescribedOp& op = own.ops[i];
      Comparison::Instruction& row = *comparison.add_ops() = measured_row(module.ops[i], module, cores);
      row.set_predicted_s(predictions[i].seconds);
      row.set_roofline_s(roofline_seconds(op, predictions[i], pod.device));
      row.set_matmul_flops(predictions[i].flops);
      row.set_hbm_bytes(predictions[i].hbm_bytes);
      if (auto reason = why_far_from_roofline(op, predictions[i], row.measured_s(), pod.device))
        row.set_reason(*reason);
      if (auto differs = what_differs(module.ops[i], op, predictions[i], pod.device)) row.set_differs(*differs);
      if (op.role == DescribedOp::Role::kDone) row.set_is_wait(true);
      if (op.needs_lengths) row.set_needs_lengths(true);
      if (!op.scope.empty()) row.set_scope(op.scope);
      if (!op.source.empty()) row.set_source(op.source);
    }
    for (const ProfiledOp& op : module.sparse_core_ops)
      *comparison.add_sparse_core_ops() = measured_row(op, module, sparse_cores);
  }
  rank(*comparison.mutable_ops(), missed_seconds);
  rank(*comparison.mutable_sparse_core_ops(),
       [](const Comparison::Instruction& op) { return op.count() * op.measured_s(); });
  add_totals(comparison);
  store_notices(notices, comparison);
  return comparison;
}

}  // namespace podsim
