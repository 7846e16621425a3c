#include "analysis/page/timeline_data.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>
#include <utility>

#include "analysis/timeline/codes.h"
#include "analysis/timeline/lanes.h"
#include "engine/base/quantity.h"

namespace podsim {
namespace {

using Series = std::vector<double>;

constexpr std::size_t kMostDevices = 8;
constexpr std::size_t kMostLanes = 12;
constexpr std::size_t kMostSpans = 250'000;
constexpr std::size_t kMostBins = 2'000;
constexpr std::size_t kMostLinks = 120'000;
constexpr std::size_t kMostLinkSamples = 6'000'000;
constexpr std::size_t kMostRooflinePoints = 2'000;

std::size_t merging_to(std::size_t most, std::size_t bins) { return (bins + most - 1) / most; }

// Numbers what it is given, in order of first sight.
class Renumbering {
 public:
  int operator()(int id) {
    const auto [entry, is_new] = index_of_.try_emplace(id, ids_.size());
    if (is_new) ids_.push_back(id);
    return entry->second;
  }
  const std::vector<int>& ids() const { return ids_; }

 private:
  std::map<int, int> index_of_;
  std::vector<int> ids_;
};

class TimelineData {
 public:
  explicit TimelineData(const Timeline& timeline)
      : timeline_(timeline),
        devices_(timeline.telling_devices(kMostDevices)),
        merged_(merging_to(kMostBins, timeline.time.size())) {
    for (const int device : devices_) rows_.push_back(timeline.devices.row[device]);
    if (rows_.size() < timeline.devices_in_row.size()) {
      notes_.push_back(fmt::format("This page holds {} of {} devices that differ; options.devices chooses others.",
                                   rows_.size(), format_count(std::ssize(timeline.devices_in_row))));
    }
    if (const double left_out = timeline.file.attribute("spans", "left_out"); left_out > 0)
      notes_.push_back(fmt::format("The timeline leaves out {} spans, by its options max_spans, window or devices.",
                                   format_count(std::llround(left_out))));
  }

  // The order matters: devices() numbers the ops, and fabric() finds the busiest link.
  Json json() {
    return {{"start", json_number(timeline_.time.front())},
            {"end", json_number(std::min(timeline_.summary.time_s(), timeline_.time.back() + timeline_.bin_s))},
            {"binSeconds", json_number(timeline_.bin_s * static_cast<double>(merged_))},
            {"devices", devices()},
            {"ops", ops()},
            {"power", json_numbers(power(), 4)},
            {"fabric", fabric()},
            {"busiestLink", json_numbers(busiest_link_, 3)},
            {"roofline", roofline()},
            {"notes", notes_}};
  }

 private:
  Series empty_series() const { return Series(merging_to(merged_, timeline_.time.size())); }

  // Of each shown device.
  std::vector<Series> usage(const std::string& name, bool is_level = false) const {
    std::vector<Series> series(rows_.size(), empty_series());
    timeline_.file.for_each_row("usage/" + name, [&](std::size_t bin, const double* values) {
      for (std::size_t i = 0; i < rows_.size(); ++i) {
        double& own = series[i][bin / merged_];
        own = is_level ? std::max(own, values[rows_[i]]) : own + values[rows_[i]] / static_cast<double>(merged_);
      }
    });
    return series;
  }

  Series power() const {
    Series watts = empty_series();
    const Timeline::Ints& counts = timeline_.devices_in_row;
    timeline_.file.for_each_row("usage/power", [&](std::size_t bin, const double* values) {
      watts[bin / merged_] +=
          std::inner_product(counts.begin(), counts.end(), values, 0.0) / static_cast<double>(merged_);
    });
    return watts;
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
    return {{"name", lane.name}, {"spans", numbers}};
  }

  void trim(std::vector<Lane>& lanes, const Timeline::Spans& spans, int device) {
    const std::string name = timeline_.device_name(device);
    if (lanes.size() > kMostLanes) {
      notes_.push_back(fmt::format("Of the {} lanes of {}, {} are shown.", lanes.size(), name, kMostLanes));
      lanes.resize(kMostLanes);
    }
    std::vector<std::int64_t> starts;
    for (const Lane& lane : lanes) {
      for (const int span : lane.spans) starts.push_back(spans.start_ps[span]);
    }
    const auto room = static_cast<std::ptrdiff_t>(kMostSpans / rows_.size());
    if (std::ssize(starts) <= room) return;
    std::nth_element(starts.begin(), starts.begin() + room, starts.end());
    for (Lane& lane : lanes) std::erase_if(lane.spans, [&](int span) { return spans.start_ps[span] >= starts[room]; });
    notes_.push_back(fmt::format("The ops of {} are shown up to {}; options.window chooses a later part.", name,
                                 format_seconds(static_cast<double>(starts[room]) * 1e-12)));
  }

  Json devices() {
    const Timeline::Spans spans = timeline_.read_spans();
    auto lanes = lanes_of(spans, rows_);
    const auto mxu = usage("mxu");
    const auto bandwidth = usage("hbm_bandwidth");
    auto held = usage("hbm_bytes", true);
    Json list = Json::array();
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      trim(lanes[i], spans, devices_[i]);
      Json own_lanes = Json::array();
      for (const Lane& lane : lanes[i]) own_lanes.push_back(lane_data(lane, spans));
      for (double& bytes : held[i]) bytes /= 1e6;  // Megabytes take fewer digits.
      list.push_back({{"name", timeline_.device_name(devices_[i])},
                      {"alike", timeline_.devices_in_row[rows_[i]]},
                      {"lanes", std::move(own_lanes)},
                      {"mxu", json_numbers(mxu[i], 3)},
                      {"hbmBandwidth", json_numbers(bandwidth[i], 3)},
                      {"hbmMegabytes", json_numbers(held[i], 4)}});
    }
    return list;
  }

  // Each op is its name, kind, bound, source, algorithm, FLOPs and bytes.
  Json ops() const {
    const Timeline::Ops& all = timeline_.ops;
    Json list = Json::array();
    for (const int op : op_index_.ids()) {
      list.push_back({all.name[op], all.kind[op], kOpBounds[all.bound_by[op]], all.source[op], all.algorithm[op],
                      json_number(all.flops[op], 4), json_number(all.bytes[op], 4)});
    }
    return list;
  }

  // A frame has a character for each of these rows, from 'A' when it is idle to 'Z' when it is full.
  std::vector<std::string> link_frames(const std::vector<int>& rows, std::size_t bins_in_frame) {
    std::vector<std::string> frames;
    Series sums(rows.size());
    const std::size_t all_rows = timeline_.links_in_row.size();
    busiest_link_ = empty_series();
    timeline_.file.for_each_row("usage/link", [&](std::size_t bin, const double* loads) {
      if (all_rows > 0)
        busiest_link_[bin / merged_] += *std::max_element(loads, loads + all_rows) / static_cast<double>(merged_);
      for (std::size_t i = 0; i < rows.size(); ++i) sums[i] += loads[rows[i]];
      if ((bin + 1) % bins_in_frame != 0 && bin + 1 < timeline_.time.size()) return;
      std::string& frame = frames.emplace_back();
      for (double& sum : sums) {
        const double load = std::exchange(sum, 0) / static_cast<double>(bin % bins_in_frame + 1);
        frame += static_cast<char>('A' + (load > 0 ? std::lround(std::clamp(25 * load, 1.0, 25.0)) : 0));
      }
    });
    return frames;
  }

  // A link of a torus is its chip's slice, x, y and z, its axis, direction and row. Any other is its kind, ends and
  // row.
  Json fabric() {
    const Timeline::Links& links = timeline_.links;
    const Timeline::Devices& devices = timeline_.devices;
    std::map<int, int> device_of_chip;
    for (int i = 0; i < std::ssize(devices.chip); ++i) device_of_chip.try_emplace(devices.chip[i], i);
    Renumbering row_index;
    std::vector<int> torus;
    Json others = Json::array();
    Series mean_loads;
    const std::size_t shown = std::min(links.row.size(), kMostLinks);
    if (shown < links.row.size())
      notes_.push_back(fmt::format("The fabric shows the first {} of {} links.", format_count(kMostLinks),
                                   format_count(std::ssize(links.row))));
    for (std::size_t i = 0; i < shown; ++i) {
      const auto device = device_of_chip.find(links.src[i]);
      const bool is_of_torus = links.axis[i] >= 0 && device != device_of_chip.end();
      if (!is_of_torus && links.bytes[i] == 0) continue;
      const int row = row_index(links.row[i]);
      if (row == std::ssize(mean_loads))
        mean_loads.push_back(links.bytes[i] / links.bandwidth[i] / timeline_.summary.time_s());
      if (is_of_torus) {
        const int at = device->second;
        torus.insert(torus.end(), {devices.slice[at], devices.x[at], devices.y[at], devices.z[at], links.axis[i],
                                   links.direction[i], row});
      } else {
        others.push_back({kLinkKindTitles[links.kind[i]], links.src[i], links.dst[i], row});
      }
    }
    const std::size_t most_frames = std::min(kMostBins, kMostLinkSamples / std::max<std::size_t>(mean_loads.size(), 1));
    const std::size_t bins_in_frame = merging_to(most_frames, timeline_.time.size());
    return {{"torus", torus},
            {"others", std::move(others)},
            {"meanLoads", json_numbers(mean_loads, 3)},
            {"frameSeconds", json_number(timeline_.bin_s * static_cast<double>(bins_in_frame))},
            {"frames", link_frames(row_index.ids(), bins_in_frame)}};
  }

  // A point for the matmuls of each name and size: FLOPs for each byte, FLOPs a second, and their time together.
  Json roofline() const {
    const Timeline::Ops& all = timeline_.ops;
    std::map<std::tuple<std::string_view, double, double>, int> seen;
    std::vector<std::pair<double, int>> points;
    for (int op = 0; op < std::ssize(all.name); ++op) {
      if (all.flops[op] == 0 || all.bytes[op] == 0 || all.mean_s[op] == 0) continue;
      const auto [entry, is_new] = seen.try_emplace({all.name[op], all.flops[op], all.bytes[op]}, points.size());
      (is_new ? points.emplace_back(0, op) : points[entry->second]).first += all.count[op] * all.mean_s[op];
    }
    std::sort(points.rbegin(), points.rend());
    points.resize(std::min(points.size(), kMostRooflinePoints));
    Json list = Json::array();
    for (const auto& [seconds, op] : points) {
      list.push_back({{"name", all.name[op]},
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
  std::vector<int> devices_;
  std::vector<int> rows_;
  std::size_t merged_;  // So many of the file's bins make one of the page's.
  Renumbering op_index_;
  Series busiest_link_;
  std::vector<std::string> notes_;
};

}  // namespace

Json timeline_data(const Timeline& timeline) { return TimelineData(timeline).json(); }

}  // namespace podsim
