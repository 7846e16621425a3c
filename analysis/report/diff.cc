#include "analysis/report/diff.h"

#include <cmath>
#include <set>

#include "analysis/report/ranking.h"
#include "analysis/summary/ranges.h"

namespace podsim {
namespace {

using Changes = google::protobuf::RepeatedPtrField<Diff::Times>;

template <typename Rows, typename KeyOf>
Changes changes_between(const Rows& a, const Rows& b, const KeyOf& key_of) {
  Changes all;
  Grouper<std::string, Diff::Times> by_key(all);
  for (const Rows* rows : {&a, &b}) {
    for (const auto& row : *rows) {
      Diff::Times& times = by_key[key_of(row)];
      if (!times.has_name()) times.set_name(row.name());
      times.set_a_s(times.a_s() + (rows == &a ? row.time_s() : 0));
      times.set_b_s(times.b_s() + (rows == &a ? 0 : row.time_s()));
      times.set_change_s(times.b_s() - times.a_s());
    }
  }
  Changes changed;
  for (const Diff::Times& times : all) {
    if (std::abs(times.change_s()) > 1e-12 * times.a_s()) *changed.Add() = times;
  }
  rank(changed, [](const Diff::Times& times) { return std::abs(times.change_s()); });
  return changed;
}

std::set<std::string> origins_in(const Report& report) {
  std::set<std::string> origins;
  for (const Report::PathRow& row : report.critical_path()) {
    if (row.has_origin()) origins.insert(row.origin());
  }
  return origins;
}

// By throughput where both runs have one, since their batches may differ.
double speed_ratio(const Summary& a, const Summary& b) {
  // Arrivals set a server's throughput, until it saturates.
  const auto per_token = [](const Summary& run) { return run.serving().per_token().mean_s(); };
  if (per_token(a) > 0 && per_token(b) > 0) return per_token(b) / per_token(a);
  for (const auto rate : {&Summary::tokens_per_s, &Summary::images_per_s, &Summary::examples_per_s}) {
    if ((a.*rate)() > 0 && (b.*rate)() > 0) return (a.*rate)() / (b.*rate)();
  }
  return a.time_s() > 0 ? b.time_s() / a.time_s() : 1;
}

}  // namespace

Diff compare(const Report& a, const Report& b) {
  Diff diff;
  *diff.mutable_a() = a.summary();
  *diff.mutable_b() = b.summary();
  const double ratio = speed_ratio(a.summary(), b.summary());
  diff.set_too_close_to_call(ratio != 1 && is_too_close_to_call(ratio, a.summary(), b.summary()));
  if (!a.has_bottleneck() || !b.has_bottleneck()) return diff;  // A serving or fleet run has no ops.
  *diff.mutable_time_parts() =
      changes_between(a.time_parts(), b.time_parts(), [](const Report::Part& part) { return part.name(); });

  // A module and its profile label an instruction differently, but both name it as the op's origin.
  const std::set<std::string> in_a = origins_in(a);
  const std::set<std::string> in_b = origins_in(b);
  *diff.mutable_ops() = changes_between(a.critical_path(), b.critical_path(), [&](const Report::PathRow& row) {
    return in_a.contains(row.origin()) && in_b.contains(row.origin()) ? "%" + row.origin() : row.name();
  });
  return diff;
}

}  // namespace podsim
