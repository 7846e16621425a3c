#include "analysis/report/diff.h"

#include <cmath>

#include "analysis/report/ranking.h"

namespace podsim {
namespace {

using Changes = google::protobuf::RepeatedPtrField<Diff::Times>;

template <typename Rows>
Changes changes_between(const Rows& a, const Rows& b) {
  Changes all;
  Grouper<std::string, Diff::Times> by_name(all);
  for (const Rows* rows : {&a, &b}) {
    for (const auto& row : *rows) {
      Diff::Times& times = by_name[row.name()];
      times.set_name(row.name());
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

}  // namespace

Diff compare(const Report& a, const Report& b) {
  Diff diff;
  *diff.mutable_a() = a.summary();
  *diff.mutable_b() = b.summary();
  if (!a.has_bottleneck() || !b.has_bottleneck()) return diff;  // A serving or fleet run has no ops.
  *diff.mutable_time_parts() = changes_between(a.time_parts(), b.time_parts());
  *diff.mutable_ops() = changes_between(a.critical_path(), b.critical_path());
  return diff;
}

}  // namespace podsim
