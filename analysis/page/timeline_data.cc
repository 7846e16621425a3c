#include "analysis/page/timeline_data.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>
#include <utility>

#include "analysis/page/fabric_data.h"
#include "analysis/page/layers.h"
#include "analysis/page/series.h"
#include "analysis/storage/stored_table.h"
#include "analysis/timeline/codes.h"
#include "analysis/timeline/lanes.h"
#include "engine/base/notices.h"
#include "engine/base/quantity.h"

namespace podsim {
namespace {

constexpr std::size_t kUsualDevices = 8;
constexpr std::size_t kMostStages = 32;
constexpr std::size_t kMostLanes = 12;
constexpr std::ptrdiff_t kMostSpans = 400'000;
constexpr std::size_t kMostRooflinePoints = 2'000;

// Devices of different rows: those that set the pace and hold most, one of each job and stage, those with faults, then
// a spread.
std::vector<int> devices_to_show(const Timeline& timeline) {
  const Timeline::Devices& devices = timeline.devices;
  const std::vector<int> spread = timeline.telling_devices(kUsualDevices);
  std::vector<int> chosen;
  std::set<int> rows;
  std::set<std::pair<std::string, int>> stages;  // With their jobs.
  const auto add = [&](int device) {
    if (!rows.insert(devices.row[device]).second) return;
    chosen.push_back(device);
    stages.emplace(devices.job[device], devices.stage[device]);
  };
  // The first of a row stands for it, so that the page and the report name the same device.
  if (const auto peak = timeline.memory_peak()) add(peak->device);
  add(spread.front());
  for (int device = 0; device < std::ssize(devices.id) && stages.size() < kMostStages; ++device) {
    if (!stages.contains({devices.job[device], devices.stage[device]})) add(device);
  }
  const std::size_t most = std::max(kUsualDevices, chosen.size() + 2);
  for (const Slowdown& slowdown : read_slowdowns(timeline)) {
    if (const auto device = timeline.device_of_chip(slowdown.chip); device && chosen.size() < most) add(*device);
  }
  for (const int device : spread) {
    if (chosen.size() < kUsualDevices) add(device);
  }
  std::ranges::sort(chosen, {}, [&](int device) { return std::pair(devices.stage[device], device); });
  return chosen;
}

class TimelineData {
 public:
  explicit TimelineData(const Timeline& timeline)
      : timeline_(timeline),
        bins_(timeline.file, "usage", timeline.recorded_until()),
        devices_(devices_to_show(timeline)) {
    for (const int device : devices_) rows_.push_back(timeline.devices.row[device]);
    find_where_spans_end();
    if (rows_.size() < timeline.devices_in_row.size()) {
      notes_.push_back(fmt::format("This page holds {} of {} devices that differ; options.devices chooses others.",
                                   rows_.size(), format_count(std::ssize(timeline.devices_in_row))));
    }
    if (const double left_out = timeline.file.attribute("spans", "left_out"); left_out > 0)
      notes_.push_back(fmt::format("The timeline leaves out {} spans, by its options max_spans, window or devices.",
                                   format_count(std::llround(left_out))));
  }

  // The order matters: the devices and the fabric number the ops.
  Json json() {
    return {{"start", json_number(bins_.start())},
            {"end", json_number(bins_.end())},
            {"isPipeline", timeline_.is_pipeline},
            {"hasAllDevices", std::ssize(timeline_.devices.id) == timeline_.summary.devices()},
            {"devices", devices()},
            {"fabric", fabric_data(timeline_, op_index_, notes_)},
            {"ops", ops()},
            {"power", power()},
            {"roofline", roofline()},
            {"flows", flows()},
            {"notes", notes_}};
  }

 private:
  // Of each shown device.
  std::vector<Line> usage(const std::string& name, MergedBins::Merge merge = MergedBins::Merge::kMean) const {
    return bins_.read(name, merge, rows_.size(), [&](std::size_t i, const double* row) { return row[rows_[i]]; });
  }

  Json power() const {
    const Timeline::Ints& counts = timeline_.devices_in_row;
    return bins_.data(bins_.read("power", MergedBins::Merge::kMean, 1, [&](std::size_t /*line*/, const double* row) {
      return std::inner_product(counts.begin(), counts.end(), row, 0.0);
    }));
  }

  // Each span is its op, the gap before it, its length in picoseconds, and whether it is on the critical path.
  Json lane_data(const Lane& lane, const Timeline::Spans& spans) {
    std::vector<std::int64_t> numbers;
    std::int64_t last_end = 0;
    for (const int span : lane.spans) {
      const std::int64_t gap = spans.start_ps[span] - std::exchange(last_end, spans.end_ps[span]);
      numbers.insert(numbers.end(),
                     {op_index_(spans.op[span]), gap, last_end - spans.start_ps[span], spans.critical[span]});
    }
    return {{"name", lane.name}, {"unit", kSpanUnits[lane.unit]}, {"spans", numbers}};
  }

  // Past options.max_spans, a file has only the spans that the run's end waited for, and gaps mean nothing. An older
  // file does not say from when.
  void find_where_spans_end() {
    const StoredTable table(timeline_.file, "usage", "device_row");
    const bool is_cut = std::ranges::count(timeline_.summary.notices(), kSpansLeftOut, &Notice::code) > 0;
    const Timeline::Reals until = table.has("spans_until_s") ? table.amounts("spans_until_s")
                                                             : Timeline::Reals(table.size(), is_cut ? 0 : bins_.end());
    for (const int row : rows_) whole_until_.push_back(std::min(std::max(until[row], bins_.start()), bins_.end()));
  }

  Json layers(std::size_t index, const std::vector<Lane>& lanes, const Timeline::Spans& spans) const {
    Json list = Json::array();
    if (lanes.empty() || kSpanUnits[lanes.front().unit] != std::string_view("core")) return list;
    std::vector<int> core = lanes.front().spans;
    const double until = whole_until_[index];
    std::erase_if(core, [&](int span) {  // Outside that time, only the critical path is recorded.
      return static_cast<double>(spans.start_ps[span]) * 1e-12 >= until ||
             static_cast<double>(spans.end_ps[span]) * 1e-12 < bins_.start();
    });
    const bool lacks_end = until < timeline_.summary.time_s() * (1 - 1e-9);
    const std::vector<LayerMark> marks = find_layers(timeline_, spans, core, bins_.start() > 0, lacks_end);
    for (const LayerMark& mark : marks) list.push_back({mark.name, mark.start_ps, mark.end_ps});
    return list;
  }

  // Of each shown device: a series with a line for each holder of its memory, or null if the file has none.
  std::vector<Json> holders() const {
    std::vector<Json> series(rows_.size());
    if (!timeline_.file.has("holders/holder_id")) return series;
    const StoredTable table(timeline_.file, "holders", "holder_id");
    const Timeline::Texts names = table.texts("name");
    const Timeline::Ints rows = table.any<int>("row");
    const MergedBins bins(timeline_.file, "holders", timeline_.recorded_until());
    if (bins.columns("bytes") != table.size()) throw timeline_.file.damaged("holders/bytes");
    const std::vector<Line> lines = bins.read("bytes", MergedBins::Merge::kMean, table.size(),
                                              [](std::size_t holder, const double* row) { return row[holder]; });
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      std::vector<Line> own;
      for (std::size_t holder = 0; holder < lines.size(); ++holder) {
        if (rows[holder] == rows_[i]) own.push_back({names[holder], lines[holder].values});
      }
      if (!own.empty()) series[i] = bins.data(own);
    }
    return series;
  }

  // The percentiles of the recorded flows' completion times.
  Json flows() const {
    if (!timeline_.file.has("flows/flow_id")) return {};
    const StoredTable table(timeline_.file, "flows", "flow_id");
    const Timeline::Reals starts = table.amounts("start_ps");
    Timeline::Reals times = table.amounts("end_ps");
    for (std::size_t i = 0; i < times.size(); ++i) times[i] = (times[i] - starts[i]) * 1e-12;
    return {{"count", times.size()}, {"percentiles", percentiles_data(std::move(times))}};
  }

  void trim(std::vector<std::vector<Lane>>& lanes, const Timeline::Spans& spans) {
    std::vector<std::int64_t> starts;
    for (std::size_t i = 0; i < lanes.size(); ++i) {
      if (lanes[i].size() > kMostLanes) {
        notes_.push_back(fmt::format("Of the {} lanes of {}, {} are shown.", lanes[i].size(),
                                     timeline_.device_name(devices_[i]), kMostLanes));
        lanes[i].resize(kMostLanes);
      }
      for (const Lane& lane : lanes[i]) {
        for (const int span : lane.spans) starts.push_back(spans.start_ps[span]);
      }
    }
    if (std::ssize(starts) <= kMostSpans) return;
    std::nth_element(starts.begin(), starts.begin() + kMostSpans, starts.end());
    const std::int64_t limit = starts[kMostSpans];
    for (std::vector<Lane>& own : lanes) {
      for (Lane& lane : own) std::erase_if(lane.spans, [&](int span) { return spans.start_ps[span] >= limit; });
    }
    for (double& until : whole_until_) until = std::min(until, static_cast<double>(limit) * 1e-12);
    notes_.push_back(fmt::format("Ops are shown up to {}; options.window chooses a later part.",
                                 format_seconds(static_cast<double>(limit) * 1e-12)));
  }

  Json devices() {
    const Timeline::Spans spans = timeline_.read_spans();
    auto lanes = lanes_of(spans, rows_);
    trim(lanes, spans);
    const auto mxu = usage("mxu");
    const auto bandwidth = usage("hbm_bandwidth");
    const auto held = usage("hbm_bytes", MergedBins::Merge::kPeak);
    const std::vector<Json> by_holder = holders();
    if (timeline_.file.has("holders/holder_id") && std::ranges::any_of(by_holder, &Json::is_null))
      notes_.emplace_back("Memory is split by holder for only some devices; options.devices chooses which.");
    const auto peak = timeline_.memory_peak();
    const int critical_row = timeline_.devices.row[timeline_.telling_devices(1).front()];
    Json list = Json::array();
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      const int device = devices_[i];
      Json own_lanes = Json::array();
      for (const Lane& lane : lanes[i]) own_lanes.push_back(lane_data(lane, spans));
      list.push_back(
          {{"name", timeline_.device_name(device)},
           {"id", timeline_.devices.id[device]},
           {"stage", timeline_.devices.stage[device]},
           {"job", timeline_.devices.job[device]},
           {"alike", timeline_.devices_in_row[rows_[i]]},
           {"setsThePace", rows_[i] == critical_row},
           {"peak", peak && peak->device == device ? Json{{"time", peak->time_s}, {"bytes", peak->bytes}} : Json()},
           {"wholeUntil", json_number(whole_until_[i])},
           {"lanes", std::move(own_lanes)},
           {"layers", layers(i, lanes[i], spans)},
           {"holders", by_holder[i]},
           {"mxu", bins_.data({mxu[i]})},
           {"hbmBandwidth", bins_.data({bandwidth[i]})},
           {"hbmBytes", bins_.data({held[i]})}});
    }
    return list;
  }

  // How long one execution of each op keeps a unit busy. An older file gives only the work, and the device's rate.
  Timeline::Reals busy_seconds(const char* column, Timeline::Reals work, const char* rate) const {
    const StoredTable table(timeline_.file, "ops", "op_id");
    if (table.has(column)) return table.amounts(column);
    const double per_second = timeline_.file.attribute("devices", rate);
    for (std::size_t op = 0; op < work.size(); ++op)
      work[op] = timeline_.ops.algorithm[op].empty() ? work[op] / per_second : 0;
    return work;
  }

  // In the order that unpackOp() in devices.js reads.
  Json ops() const {
    const Timeline::Ops& all = timeline_.ops;
    const Timeline::Reals mxu = busy_seconds("mxu_s", all.flops, "peak_flops");
    const Timeline::Reals hbm = busy_seconds("hbm_s", all.bytes, "hbm_bandwidth");
    Json list = Json::array();
    for (const int op : op_index_.ids()) {
      list.push_back({all.name[op], all.kind[op], timeline_.bound_of(op), all.source[op], all.origin[op],
                      all.algorithm[op], json_number(all.flops[op], 4), json_number(all.bytes[op], 4),
                      json_number(mxu[op], 4), json_number(hbm[op], 4), all.job[op], format_bytes(all.bytes[op]),
                      all.group_size[op], timeline_.is_recomputed(op)});
    }
    return list;
  }

  // A point for the matmuls of each name and size: FLOPs for each byte, FLOPs a second, and their time together.
  Json roofline() const {
    const Timeline::Ops& all = timeline_.ops;
    std::map<std::tuple<std::string_view, std::string_view, double, double>, int> seen;
    std::vector<std::pair<double, int>> points;
    for (int op = 0; op < std::ssize(all.name); ++op) {
      if (all.flops[op] == 0 || all.bytes[op] == 0 || all.mean_s[op] == 0) continue;
      const auto [entry, is_new] =
          seen.try_emplace({all.job[op], all.name[op], all.flops[op], all.bytes[op]}, points.size());
      (is_new ? points.emplace_back(0, op) : points[entry->second]).first += all.count[op] * all.mean_s[op];
    }
    std::sort(points.rbegin(), points.rend());
    points.resize(std::min(points.size(), kMostRooflinePoints));
    Json list = Json::array();
    for (const auto& [seconds, op] : points) {
      list.push_back({{"name", all.name[op]},
                      {"job", all.job[op]},
                      {"bound", kOpBounds[all.bound_by[op]]},
                      {"x", json_number(all.flops[op] / all.bytes[op], 4)},
                      {"y", json_number(all.flops[op] / all.mean_s[op], 4)},
                      {"seconds", json_number(seconds, 4)}});
    }
    return {{"peakFlops", json_number(timeline_.file.attribute("devices", "peak_flops"))},
            {"bandwidth", json_number(timeline_.file.attribute("devices", "hbm_bandwidth"))},
            {"points", std::move(list)}};
  }

  const Timeline& timeline_;
  MergedBins bins_;
  std::vector<int> devices_;
  std::vector<int> rows_;
  std::vector<double> whole_until_;  // The page has every span of a device that starts before this.
  Renumbering op_index_;
  std::vector<std::string> notes_;
};

}  // namespace

Json timeline_data(const Timeline& timeline) { return TimelineData(timeline).json(); }

}  // namespace podsim
