#include "analysis/page/fabric_data.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "analysis/page/series.h"
#include "analysis/storage/stored_table.h"
#include "analysis/timeline/codes.h"
#include "engine/base/quantity.h"
#include "engine/base/text.h"

namespace podsim {
namespace {

constexpr std::size_t kMostLinks = 120'000;
constexpr std::size_t kMostOtherRows = 2'000;
constexpr std::size_t kMostFrames = 2'000;
constexpr std::size_t kMostLinkSamples = 3'000'000;
constexpr std::size_t kMostTrafficEntries = 400'000;

// A load is two digits of base 64, from '?' up. link_loads.js reads them.
void append_load(double load, std::string& frame) {
  constexpr double kFull = 64 * 64 - 1;
  const auto steps = load > 0 ? std::lround(std::clamp(kFull * load, 1.0, kFull)) : 0;
  frame += static_cast<char>('?' + steps / 64);
  frame += static_cast<char>('?' + steps % 64);
}

// "3", "0 to 35", "0, 4, 8", or "0, 4, 8 and 6 more".
std::string list_of(const std::vector<int>& numbers) {
  constexpr std::size_t kMostListed = 3;
  if (numbers.size() > 2 && numbers.back() - numbers.front() + 1 == std::ssize(numbers))
    return fmt::format("{} to {}", numbers.front(), numbers.back());
  std::string text;
  for (std::size_t i = 0; i < std::min(kMostListed, numbers.size()); ++i)
    text += fmt::format("{}{}", i == 0 ? "" : ", ", numbers[i]);
  return numbers.size() > kMostListed ? fmt::format("{} and {} more", text, numbers.size() - kMostListed) : text;
}

class FabricData {
 public:
  FabricData(const Timeline& timeline, Renumbering& op_index, std::vector<std::string>& notes)
      : timeline_(timeline),
        links_(timeline.links),
        op_index_(op_index),
        notes_(notes),
        slowdowns_(read_slowdowns(timeline)),
        chips_per_slice_(std::max(1, timeline.summary.chips() / std::max(1, timeline.summary.slices()))),
        first_link_(timeline.links_in_row.size(), -1) {
    for (const Slowdown& one : slowdowns_) faulty_chips_.insert(one.chip);
    faulty_chips_.erase(-1);
    for (int link = static_cast<int>(links_.row.size()); link-- > 0;) first_link_[links_.row[link]] = link;
  }

  // The order matters: the first two choose the rows.
  Json json() {
    return {
        {"panels", panels()}, {"others", others()}, {"rows", rows()}, {"slowdowns", slowdowns()}, {"loads", loads()}};
  }

 private:
  using Links = std::vector<int>;

  // Slices, or planes of one, whose links stand for each other in order. The first is drawn for all.
  struct Alike {
    std::vector<int> numbers;
    Links links;
  };

  template <typename NumberOf>
  std::vector<Alike> group_alike(const Links& links, NumberOf number_of) const {
    std::map<int, Links> parts;
    for (const int link : links) parts[number_of(link)].push_back(link);
    using Pattern = std::vector<std::pair<int, std::string_view>>;  // Rows and jobs.
    std::map<Pattern, std::size_t> index_of;
    std::vector<Alike> groups;
    for (auto& [number, own] : parts) {
      Pattern pattern(own.size());
      std::ranges::transform(own, pattern.begin(), [&](int link) {
        const auto device = timeline_.device_of_chip(links_.src[link]);
        return std::pair(faulty_chips_.contains(links_.src[link]) ? -1 - link : links_.row[link],
                         device ? std::string_view(timeline_.devices.job[*device]) : "");
      });
      const auto [entry, is_new] = index_of.try_emplace(std::move(pattern), groups.size());
      if (is_new) groups.push_back({{}, std::move(own)});
      groups[entry->second].numbers.push_back(number);
    }
    return groups;
  }

  bool is_of_torus(int link) const { return links_.axis[link] >= 0; }

  // A chip's id; or for a switch, -2 less its id; or -1 if the file does not say.
  static int end_of(int link, const Timeline::Ints& chips, const Timeline::Ints& switches) {
    return chips[link] >= 0 || switches.empty() || switches[link] < 0 ? chips[link] : -2 - switches[link];
  }
  int source_of(int link) const { return end_of(link, links_.src, links_.src_switch); }
  int target_of(int link) const { return end_of(link, links_.dst, links_.dst_switch); }

  bool is_drawn(int link) const {
    if (links_.kind[link] > 1) return false;  // It is no ICI link.
    if (is_of_torus(link) && !timeline_.device_of_chip(links_.src[link])) return false;
    return source_of(link) != -1 && target_of(link) != -1;
  }

  Json node(int end) const {
    if (end < 0) return {{"name", "switch " + timeline_.switches[-2 - end]}, {"chip", -1}};
    const Timeline::Devices& devices = timeline_.devices;
    const auto at = timeline_.device_of_chip(end);
    if (!at) return {{"chip", end}};  // It was not recorded, so its place is not known.
    return {
        {"chip", end}, {"job", devices.job[*at]}, {"x", devices.x[*at]}, {"y", devices.y[*at]}, {"z", devices.z[*at]}};
  }

  // A link is its two ends among the nodes, its axis, its direction and its row. On a torus, the far end may
  // be a node of another plane.
  Json panel(const std::string& title, int slice, const Alike& planes) {
    const Links& links = planes.links;
    const bool is_torus = is_of_torus(links.front());
    Renumbering node_index;
    std::vector<int> numbers;
    for (const int link : links) {
      if (is_of_torus(link) != is_torus) continue;
      numbers.insert(numbers.end(), {node_index(source_of(link)), node_index(target_of(link)), links_.axis[link],
                                     links_.direction[link], row_index_(links_.row[link])});
    }
    Json nodes = Json::array();
    for (const int end : node_index.ids()) nodes.push_back(node(end));
    return {{"title", title},
            {"slice", slice},
            {"planes", planes.numbers},
            {"isTorus", is_torus},
            {"nodes", std::move(nodes)},
            {"links", numbers}};
  }

  Json panels() {
    Links drawn;
    for (int link = 0; link < std::ssize(links_.row); ++link) {
      if (is_drawn(link)) drawn.push_back(link);
    }
    const auto slice_of = [&](int link) {
      return links_.slice.empty() ? links_.src[link] / chips_per_slice_ : links_.slice[link];
    };
    const auto plane_of = [&](int link) {
      const auto device = is_of_torus(link) ? timeline_.device_of_chip(links_.src[link]) : std::nullopt;
      return device ? timeline_.devices.z[*device] : 0;
    };
    Json list = Json::array();
    std::size_t room = kMostLinks;
    std::int64_t left_out = 0;
    for (const Alike& slices : group_alike(drawn, slice_of)) {
      const std::vector<Alike> planes = group_alike(slices.links, plane_of);
      for (const Alike& alike : planes) {
        std::vector<std::string> title;
        if (timeline_.summary.slices() > 1)
          title.push_back((slices.numbers.size() > 1 ? "slices " : "slice ") + list_of(slices.numbers));
        if (planes.size() > 1 || alike.numbers != std::vector{0}) title.push_back("z = " + list_of(alike.numbers));
        if (alike.links.size() > room) {
          left_out += std::ssize(alike.links);
          continue;
        }
        room -= alike.links.size();
        list.push_back(panel(join(title, "; "), slices.numbers.front(), alike));
      }
    }
    if (left_out > 0) {
      notes_.push_back(fmt::format("The map leaves out {} links, past its limit of {}; options.devices chooses a part.",
                                   format_count(left_out), format_count(kMostLinks)));
    }
    return list;
  }

  double mean_load(int row) const {
    const int link = first_link_[row];
    return link < 0 || links_.bytes[link] == 0
               ? 0
               : links_.bytes[link] / links_.bandwidth[link] / timeline_.summary.time_s();
  }

  // The busiest rows that carry anything and are in no panel, each with its kind.
  Json others() {
    std::vector<int> rest;
    for (int row = 0; row < std::ssize(first_link_); ++row) {
      if (!row_index_.has(row) && mean_load(row) > 0) rest.push_back(row);
    }
    if (rest.size() > kMostOtherRows) {
      notes_.push_back(fmt::format("Of the {} squares beside the map, the busiest {} are shown.",
                                   format_count(std::ssize(rest)), format_count(kMostOtherRows)));
      std::ranges::stable_sort(rest, std::greater(), [&](int row) { return mean_load(row); });
      rest.resize(kMostOtherRows);
      std::ranges::sort(rest);
    }
    Json list = Json::array();
    for (const int row : rest) list.push_back({kLinkKindTitles[links_.kind[first_link_[row]]], row_index_(row)});
    return list;
  }

  // Each row is its first link's name, its count of links, its mean load, and its ops: each with its share of the
  // bytes, and the time that one execution's bytes take.
  Json rows() {
    const Timeline::Traffic& traffic = timeline_.traffic;
    std::vector<std::vector<int>> entries(row_index_.ids().size());
    for (int i = 0; i < std::ssize(traffic.op); ++i) {
      if (row_index_.has(traffic.link_row[i]) && traffic.bytes[i] > 0)
        entries[row_index_(traffic.link_row[i])].push_back(i);
    }
    const std::size_t most = traffic.op.size() <= kMostTrafficEntries
                                 ? SIZE_MAX
                                 : kMostTrafficEntries / std::max<std::size_t>(entries.size(), 1);
    bool is_cut = false;
    Json list = Json::array();
    for (const int row : row_index_.ids()) {
      const int link = first_link_[row];
      std::vector<int>& own = entries[row_index_(row)];
      std::ranges::stable_sort(own, std::greater(), [&](int i) { return traffic.bytes[i]; });
      is_cut = is_cut || own.size() > most;
      own.resize(std::min(own.size(), most));
      Json ops = Json::array();
      for (const int i : own) {
        const double executions = std::max(1.0, timeline_.ops.count[traffic.op[i]]);
        ops.insert(ops.end(), {op_index_(traffic.op[i]), json_number(traffic.bytes[i] / links_.bytes[link], 3),
                               json_number(traffic.bytes[i] / executions / links_.bandwidth[link], 4)});
      }
      list.push_back(
          {timeline_.link_name(link), timeline_.links_in_row[row], json_number(mean_load(row), 7), std::move(ops)});
    }
    if (is_cut) notes_.push_back(fmt::format("Of the ops on each link, the page knows the {} that carry most.", most));
    return list;
  }

  Json slowdowns() {
    Json list = Json::array();
    for (const Slowdown& one : slowdowns_) {
      if (one.chip < 0 && !row_index_.has(one.link_row)) continue;
      list.push_back({{"row", one.chip < 0 ? row_index_(one.link_row) : -1},
                      {"chip", one.chip},
                      {"factor", one.factor},
                      {"start", one.start_s},
                      {"end", one.end_s}});
    }
    return list;
  }

  // A frame holds the mean load of each row in one bin.
  Json loads() const {
    const std::vector<int>& rows = row_index_.ids();
    const MergedBins bins(timeline_.file, "usage", timeline_.recorded_until(),
                          std::min(kMostFrames, kMostLinkSamples / std::max<std::size_t>(rows.size(), 1)));
    const std::vector<Line> lines = bins.read("link", MergedBins::Merge::kMean, rows.size(),
                                              [&](std::size_t i, const double* row) { return row[rows[i]]; });
    std::vector<std::string> frames(lines.empty() ? 0 : lines.front().values.size());
    for (const Line& line : lines) {
      for (std::size_t bin = 0; bin < frames.size(); ++bin) append_load(line.values[bin], frames[bin]);
    }
    return {{"start", json_number(bins.start())}, {"binSeconds", json_number(bins.width())}, {"frames", frames}};
  }

  const Timeline& timeline_;
  const Timeline::Links& links_;
  Renumbering& op_index_;
  std::vector<std::string>& notes_;
  std::vector<Slowdown> slowdowns_;
  std::set<int> faulty_chips_;
  int chips_per_slice_;
  std::vector<int> first_link_;  // Of each row.
  Renumbering row_index_;
};

}  // namespace

std::vector<Slowdown> read_slowdowns(const Timeline& timeline) {
  if (!timeline.file.has("slowdowns/slowdown_id")) return {};
  const StoredTable table(timeline.file, "slowdowns", "slowdown_id");
  const Timeline::Ints rows = table.indices("link_row", timeline.links_in_row.size(), -1);
  const Timeline::Ints chips = table.indices("chip", timeline.summary.chips(), -1);
  const Timeline::Reals factors = table.amounts("factor");
  const Timeline::Reals starts = table.amounts("start_s");
  const Timeline::Reals ends = table.amounts("end_s");
  std::vector<Slowdown> slowdowns(table.size());
  for (std::size_t i = 0; i < slowdowns.size(); ++i) slowdowns[i] = {rows[i], chips[i], factors[i], starts[i], ends[i]};
  return slowdowns;
}

Json fabric_data(const Timeline& timeline, Renumbering& op_index, std::vector<std::string>& notes) {
  return FabricData(timeline, op_index, notes).json();
}

}  // namespace podsim
