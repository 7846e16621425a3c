#include "analysis/report/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/report/bottleneck.h"
#include "analysis/report/ranking.h"
#include "analysis/summary/summary_text.h"
#include "analysis/summary/time_categories.h"
#include "engine/base/quantity.h"
#include "engine/base/text.h"

namespace podsim {
namespace {

constexpr int kHottestLinks = 10;
constexpr int kLoadersOfALink = 5;

template <typename Row>
void name_job(const std::string& job, Row& row) {
  if (!job.empty()) row.set_job(job);
}

void split_time(bool is_pipeline, Report& report) {
  Grouper<std::string_view, Report::Part> parts(*report.mutable_time_parts());
  for (const TimeCategoryStyle& category : kTimeCategoryStyles) {
    const double seconds = seconds_in(report.summary().breakdown(), category);
    if (seconds <= 0) continue;
    const std::string_view name = part_name(category, is_pipeline);
    parts[name].set_name(std::string(name));
    parts[name].set_time_s(parts[name].time_s() + seconds);
  }
  rank(*report.mutable_time_parts(), &Report::Part::time_s);
}

void follow_critical_path(const Timeline& timeline, Report& report) {
  const Timeline::Ops& ops = timeline.ops;
  Grouper<std::tuple<std::string, std::string, std::string, int, std::string>, Report::PathRow> by_op(
      *report.mutable_critical_path());
  Grouper<std::pair<std::string, std::string>, Report::SourceRow> by_source(*report.mutable_critical_path_by_source());
  double rest = report.summary().time_s();
  for (std::size_t op = 0; op < ops.name.size(); ++op) {
    if (ops.critical_s[op] == 0) continue;
    rest -= ops.critical_s[op];
    if (timeline.is_recomputed(op)) report.set_recomputed_s(report.recomputed_s() + ops.critical_s[op]);
    Report::PathRow& row = by_op[{ops.name[op], ops.source[op], ops.kind[op], ops.bound_by[op], ops.job[op]}];
    name_job(ops.job[op], row);
    row.set_name(ops.name[op]);
    row.set_time_s(row.time_s() + ops.critical_s[op]);
    row.set_kind(ops.kind[op]);
    row.set_bound_by(timeline.bound_of(op));
    row.set_source(ops.source[op]);
    if (!ops.origin[op].empty()) row.set_origin(ops.origin[op]);
    if (ops.source[op].empty()) continue;
    Report::SourceRow& line = by_source[{ops.source[op], ops.job[op]}];
    name_job(ops.job[op], line);
    line.set_source(ops.source[op]);
    line.set_time_s(line.time_s() + ops.critical_s[op]);
  }
  if (rest > 1e-9 * report.summary().time_s()) {
    Report::PathRow& row = *report.add_critical_path();
    row.set_name("(waiting to start)");
    row.set_time_s(rest);
    row.set_bound_by(std::string(style_of(TimeCategory::kDelay).op_bound));
  }
  rank(*report.mutable_critical_path(), &Report::PathRow::time_s);
  rank(*report.mutable_critical_path_by_source(), &Report::SourceRow::time_s);
}

void list_collectives(const Timeline::Ops& ops, Report& report) {
  Grouper<std::tuple<std::string, std::string, std::string, int, double, std::string>, Report::CollectiveRow> rows(
      *report.mutable_collective_ops());
  for (std::size_t op = 0; op < ops.name.size(); ++op) {
    const bool is_listed = !ops.algorithm[op].empty() && ops.kind[op] != "recv" && ops.kind[op] != "transfer";
    if (!is_listed || ops.count[op] == 0 || ops.mean_s[op] == 0 || ops.least_s[op] == 0) continue;
    Report::CollectiveRow& row =
        rows[{ops.name[op], ops.kind[op], ops.algorithm[op], ops.group_size[op], ops.bytes[op], ops.job[op]}];
    name_job(ops.job[op], row);
    row.set_name(ops.name[op]);
    row.set_kind(ops.kind[op]);
    row.set_algorithm(ops.algorithm[op]);
    row.set_group_size(ops.group_size[op]);
    row.set_bytes(ops.bytes[op]);
    row.set_count(row.count() + ops.count[op]);
    const double weight = ops.count[op] / row.count();
    row.set_mean_s(std::lerp(row.mean_s(), ops.slowest_s[op], weight));
    row.set_bound_s(std::lerp(row.bound_s(), ops.least_s[op], weight));
    row.set_bytes_per_s(row.bytes() / row.mean_s());
  }
  // Groups that use a link one after another load it for longer than any of them takes, so that is no bound.
  for (Report::CollectiveRow& row : *report.mutable_collective_ops()) {
    if (row.bound_s() > row.mean_s() * (1 + 1e-6)) row.clear_bound_s();
  }
  rank(*report.mutable_collective_ops(), [](const Report::CollectiveRow& row) { return row.count() * row.mean_s(); });
}

void find_hottest_links(const Timeline& timeline, Report& report) {
  const Timeline::Links& links = timeline.links;
  const auto busy_s = [&](int link) {
    return links.bandwidth[link] > 0 ? links.bytes[link] / links.bandwidth[link] : 0;
  };

  // Links of one kind and axis that carry the same are told as one, folded or not.
  std::map<std::tuple<float, int, int>, std::pair<int, int>> first_and_count;
  for (int link = 0; link < std::ssize(links.row); ++link) {
    if (busy_s(link) == 0) continue;
    const std::tuple key(static_cast<float>(-busy_s(link)), links.axis[link],
                         links.axis[link] < 0 ? links.kind[link] : 0);
    ++first_and_count.try_emplace(key, link, 0).first->second.second;
  }
  for (const auto& [key, alike] : first_and_count) {
    if (report.hottest_links_size() == kHottestLinks) break;
    const int link = alike.first;
    Report::LinkRow& row = *report.add_hottest_links();
    row.set_link(timeline.link_name(link));
    row.set_links(alike.second);
    row.set_load(busy_s(link) / report.summary().time_s());
    row.set_bytes(links.bytes[link]);
    Grouper<std::pair<std::string, std::string>, Report::LinkRow::Share> loaders(*row.mutable_loaded_by());
    for (std::size_t i = 0; i < timeline.traffic.op.size(); ++i) {
      if (timeline.traffic.link_row[i] != links.row[link]) continue;
      const std::string& name = timeline.ops.name[timeline.traffic.op[i]];
      const std::string& job = timeline.ops.job[timeline.traffic.op[i]];
      Report::LinkRow::Share& loader = loaders[{name, job}];
      name_job(job, loader);
      loader.set_name(name);
      loader.set_share(loader.share() + timeline.traffic.bytes[i] / row.bytes());
    }
    rank(*row.mutable_loaded_by(), &Report::LinkRow::Share::share);
    while (row.loaded_by_size() > kLoadersOfALink) row.mutable_loaded_by()->RemoveLast();
  }
}

void list_peak_buffers(const Timeline& timeline, Report& report) {
  const Timeline::Buffers& buffers = timeline.buffers;
  const auto peak = timeline.memory_peak();
  if (!peak) return;
  const int fullest = timeline.devices.row[peak->device];
  report.set_peak_device(timeline.device_name(peak->device));
  Grouper<std::string, Report::BufferRow> by_name(*report.mutable_peak_buffers());
  for (std::size_t i = 0; i < buffers.row.size(); ++i) {
    if (buffers.row[i] != fullest || buffers.at_peak[i] == 0 || buffers.bytes[i] == 0) continue;
    Report::BufferRow& row = by_name[buffers.name[i]];
    row.set_name(buffers.name[i]);
    row.set_count(row.count() + 1);
    row.set_bytes(row.bytes() + buffers.bytes[i]);
  }
  rank(*report.mutable_peak_buffers(), &Report::BufferRow::bytes);
}

void list_faults(const Hdf5Reader& file, Report& report) {
  for (const FaultInterval& fault : read_faults(file)) {
    const bool ends = fault.end_s < report.summary().time_s() * (1 - 1e-9);
    report.add_faults(
        fmt::format("{} {}{}{}", printable(fault.name),
                    fault.factor == 0 ? "is dead" : fmt::format("runs at {} of its rate", format_percent(fault.factor)),
                    fault.start_s > 0 ? " from " + format_seconds(fault.start_s) : "",
                    ends ? " until " + format_seconds(fault.end_s) : ""));
  }
}

}  // namespace

Report explain(const Timeline& timeline) {
  Report report;
  *report.mutable_summary() = timeline.summary;
  report.set_devices_recorded(static_cast<int>(timeline.devices.id.size()));
  split_time(timeline.is_pipeline, report);
  follow_critical_path(timeline, report);
  list_collectives(timeline.ops, report);
  find_hottest_links(timeline, report);
  list_peak_buffers(timeline, report);
  list_faults(timeline.file, report);
  report.set_bottleneck(name_bottleneck(report, timeline.critical_device));
  return report;
}

Report explain(const Hdf5Reader& file) {
  if (file.is(kTimelineFormat)) return explain(Timeline(file));
  Report report;
  *report.mutable_summary() = read_summary(file);
  list_faults(file, report);
  return report;
}

}  // namespace podsim
