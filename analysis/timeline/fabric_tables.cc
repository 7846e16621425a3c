#include "analysis/timeline/fabric_tables.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

namespace podsim {
namespace {

constexpr int kNone = -1;

std::string dcn_link_name(const Fabric& fabric, LinkId id) {
  const int slice = id / fabric.links_per_slice();
  const LinkKind kind = fabric.link(id).kind;
  if (kind == LinkKind::kSliceUplink)
    return fmt::format("DCN {} slice {}", fabric.slice_uplink(slice, Way::kOut) == id ? "out of" : "into", slice);
  if (kind != LinkKind::kNicOut && kind != LinkKind::kNicIn) return "the DCN's core";
  const int host = (id - fabric.nic_link(fabric.chip_id(slice, 0), Way::kOut)) / 2;
  return fmt::format("DCN {} host {}{}", kind == LinkKind::kNicOut ? "out of" : "into", host,
                     fabric.slices() > 1 ? fmt::format(" of slice {}", slice) : "");
}

std::string faulty_part(const Fault& fault) {
  const auto at = [](const auto& position) { return fmt::format("({})", fmt::join(position, ", ")); };
  if (fault.has_link()) return fmt::format("the link from {} to {}", at(fault.link().from()), at(fault.link().to()));
  if (fault.has_cable()) return fmt::format("the cable from {} to {}", fault.cable().from(), fault.cable().to());
  if (fault.has_switch_()) return "switch " + fault.switch_();
  return fault.has_optical_switch() ? fmt::format("optical switch {}", fault.optical_switch())
                                    : "chip " + at(fault.chip());
}

std::string fault_name(const Fault& fault) {
  return fault.has_slice() ? fmt::format("{} of slice {}", faulty_part(fault), fault.slice()) : faulty_part(fault);
}

template <typename Row>
void write_intervals(const std::string& group, const std::string& dimension, const std::vector<Row>& rows, Duration end,
                     Hdf5Writer& file) {
  file.add_column<double>(group + "/factor", dimension, {"1", "share of its rate that is left"},
                          [&](std::size_t i) { return rows[i].interval.factor; });
  file.add_column<double>(group + "/start_s", dimension, {"s"},
                          [&](std::size_t i) { return to_seconds(rows[i].interval.from); });
  file.add_column<double>(group + "/end_s", dimension, {"s", "the run's end, at the latest"},
                          [&](std::size_t i) { return to_seconds(std::min(rows[i].interval.until, end)); });
}

}  // namespace

std::string fabric_name(const Fabric& fabric) {
  if (fabric.style() == Fabric::Style::kTorus) {
    if (fabric.twisted()) return "twisted torus";
    return std::ranges::count(fabric.wrap(), true) > 0 ? "torus" : "torus without wraparound";
  }
  if (!fabric.is_routed()) return fabric.style() == Fabric::Style::kPcieHosts ? "PCIe hosts" : "switched hosts";
  const std::map<std::string_view, std::string_view> titles = {
      {"boardfly", "Boardfly"}, {"hyperx", "HyperX"}, {"fat_tree", "fat tree"}, {"table", "table of cables"}};
  return std::string(titles.contains(fabric.family()) ? titles.at(fabric.family()) : fabric.family());
}

void write_switches(const RunSubject& run, const Selection& shown, Hdf5Writer& file) {
  const Fabric& fabric = run.pod.fabric;
  const int switches = fabric.nodes() - fabric.chips_per_slice();
  if (switches == 0) return;
  const std::string dimension = "switches/switch_id";
  file.add_group("switches");
  file.add_dimension(dimension, switches);
  file.add_column<std::string>("switches/name", dimension, {}, [&](std::size_t i) { return fabric.switches()[i]; });
  for (const auto& end : {std::pair("links/src_switch", &Link::from), {"links/dst_switch", &Link::to}}) {
    file.add_column<int>(end.first, "links/link_id", {.meaning = "a switch_id within the slice; -1 for any other end"},
                         [&](std::size_t i) {
                           return std::max(kNone, fabric.link(shown.links[i]).*end.second - fabric.chips_per_slice());
                         });
  }
  file.add_column<int>("links/slice", "links/link_id", {},
                       [&](std::size_t i) { return shown.links[i] / fabric.links_per_slice(); });
}

void write_dcn_rows(const RunSubject& run, const Selection& shown, Hdf5Writer& file) {
  const Fabric& fabric = run.pod.fabric;
  const auto first_link = [&](int row) { return run.folding.links.representative(shown.link_rows[row]); };
  std::vector<int> rows;
  for (int row = 0; row < std::ssize(shown.link_rows); ++row) {
    const Link& link = fabric.link(first_link(row));
    if (link.host_side == HostSide::kBoth) rows.push_back(row);
  }
  if (rows.empty()) return;
  const std::string dimension = "dcn_rows/dcn_row";
  file.add_group("dcn_rows");
  file.add_dimension(dimension, rows.size(), [&](std::size_t i) { return rows[i]; });
  file.add_column<std::string>("dcn_rows/name", dimension, {.meaning = "of the first link of this link_row"},
                               [&](std::size_t i) { return dcn_link_name(fabric, first_link(rows[i])); });
}

void write_faults(const Pod& pod, Duration end, Hdf5Writer& file) {
  struct Row {
    std::string name;
    Faults::Interval interval;
  };
  std::vector<Row> rows;
  for (const Fault& fault : pod.layout.faults()) {
    const Duration from = to_duration(fault.at());
    if (from < end)
      rows.push_back({fault_name(fault), {fault.factor(), from, fault.has_until() ? to_duration(fault.until()) : end}});
  }
  if (rows.empty()) return;
  const std::string dimension = "faults/fault_id";
  file.add_group("faults");
  file.add_dimension(dimension, rows.size());
  file.add_column<std::string>("faults/name", dimension, {}, [&](std::size_t i) { return rows[i].name; });
  write_intervals("faults", dimension, rows, end, file);
}

void write_slowdowns(const RunSubject& run, const Selection& shown, Duration end, Hdf5Writer& file) {
  struct Row {
    int link_row;
    int chip;
    Faults::Interval interval;
  };
  std::vector<Row> rows;
  const auto add = [&](int link_row, int chip, const Faults::History& history) {
    for (const Faults::Interval& interval : history) {
      if (interval.from < end) rows.push_back({link_row, chip, interval});
    }
  };
  for (const auto& [link, history] : run.pod.faults.links()) {
    const LinkClassId alike = run.folding.links.class_of(link);  // Links of one class have the same faults.
    const std::optional<int> row = shown.link_rows.index_of(alike);
    if (row && run.folding.links.representative(alike) == link) add(*row, kNone, history);
  }
  for (const auto& [chip, history] : run.pod.faults.chips()) add(kNone, chip, history);
  if (rows.empty()) return;
  const std::string dimension = "slowdowns/slowdown_id";
  file.add_group("slowdowns");
  file.add_dimension(dimension, rows.size());
  file.add_column<int>("slowdowns/link_row", dimension, {.meaning = "-1 for a chip"},
                       [&](std::size_t i) { return rows[i].link_row; });
  file.add_column<int>("slowdowns/chip", dimension, {.meaning = "-1 for links"},
                       [&](std::size_t i) { return rows[i].chip; });
  write_intervals("slowdowns", dimension, rows, end, file);
}

}  // namespace podsim
