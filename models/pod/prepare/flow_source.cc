#include "models/pod/prepare/flow_source.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace podsim {
namespace {

constexpr int kUsualMostOpen = 64;
constexpr double kUsualHotspotShare = 0.2;

}  // namespace

FlowSource::FlowSource(const Flows& flows, const Fabric& fabric, const Placement& placement, std::int64_t seed)
    : flows_(flows),
      fabric_(fabric),
      placement_(placement),
      seed_(flows.drawn().has_seed() ? flows.drawn().seed() : seed) {
  if (!flows.has_table()) {
    check_pattern();
  } else if (flows.drawn().ByteSizeLong() > 0) {
    throw InputError("table", "these flows have both a table and a pattern", "keep one");
  } else {
    within("table", [&] { index_table(); });
  }
}

void FlowSource::index_table() {
  const Flows::Table& table = flows_.table();
  const int count = table.from_size();
  if (table.to_size() != count || table.size_size() != count || table.start_size() != count)
    throw InputError("", "the columns differ in length", "give each flow its `from`, `to`, `size` and `start`");
  first_row_.resize(placement_.devices() + 1);
  for (int row = 0; row < count; ++row) {
    for (const int rank : {table.from(row), table.to(row)}) {
      if (rank >= placement_.devices())
        throw InputError("", fmt::format("there is no device {}", rank),
                         fmt::format("devices are 0 to {}", placement_.devices() - 1));
    }
    to_duration(table.start(row));
    ++first_row_[table.from(row) + 1];
  }
  std::partial_sum(first_row_.begin(), first_row_.end(), first_row_.begin());
  rows_.resize(count);
  std::vector<int> next = first_row_;
  for (int row = 0; row < count; ++row) rows_[next[table.from(row)]++] = row;
  for (int rank = 0; rank < placement_.devices(); ++rank) {
    std::sort(rows_.begin() + first_row_[rank], rows_.begin() + first_row_[rank + 1],
              [&](int a, int b) { return std::pair(table.start(a), a) < std::pair(table.start(b), b); });
  }
  expected_count_ = count;
}

void FlowSource::check_pattern() {
  const TrafficPattern& pattern = flows_.drawn();
  for (const auto& [field, is_given] :
       {std::pair("size", pattern.has_size()), {"load", pattern.has_load()}, {"duration", pattern.has_duration()}}) {
    if (!is_given)
      throw InputError("", fmt::format("`{}` is missing", field),
                       "a pattern needs all three, as in size: 1 MB, load: 0.3, duration: 10 ms");
  }
  const int devices = placement_.devices();
  if (devices == 1) throw InputError("", "one device has nobody to send to", "choose a larger system");
  if (pattern.target() >= devices)
    throw InputError("target", fmt::format("there is no device {}", pattern.target()),
                     fmt::format("devices are 0 to {}", devices - 1));
  const bool is_hotspot = pattern.pattern() == TrafficPattern::HOTSPOT;
  if (pattern.has_target() && !is_hotspot && pattern.pattern() != TrafficPattern::INCAST)
    throw InputError("target", "only a hotspot or an incast has a target", "leave it out");
  if (pattern.has_hotspot_share() && !is_hotspot)
    throw InputError("hotspot_share", "this pattern is no hotspot", "leave it out");
  within("duration", [&] { return to_duration(pattern.duration()); });

  const FabricSpec& spec = fabric_.spec();
  const double link_rate = fabric_.ici_links() > 0 ? fabric_.link(0).bandwidth : spec.pcie_bandwidth();
  mean_gap_s_ = static_cast<double>(pattern.size()) * fabric_.devices_per_chip() / (pattern.load() * link_rate);
  expected_count_ = devices * pattern.duration() / mean_gap_s_;
  most_open_ = pattern.has_max_open() ? pattern.max_open() : kUsualMostOpen;
  for (int columns = 2; columns <= devices / columns; ++columns) {
    if (devices % columns == 0) columns_ = columns;
  }
}

FlowSource::Cursor FlowSource::begin(DeviceId device, std::int64_t execution) const {
  const int rank = placement_.rank_of(device);
  return {rank, flows_.has_table() ? first_row_[rank] : 0, Random(seed_, mix(device, execution))};
}

std::optional<FlowSource::Flow> FlowSource::next(Cursor& cursor) const {
  if (flows_.has_table()) {
    if (cursor.row == first_row_[cursor.rank + 1]) return std::nullopt;
    const Flows::Table& table = flows_.table();
    const int row = rows_[cursor.row++];
    return Flow{placement_.device_of(table.to(row)), table.size(row), to_duration(table.start(row))};
  }
  cursor.seconds += cursor.draws.exponential(mean_gap_s_);
  const std::optional<int> target = draw_target(cursor);
  if (!target || cursor.seconds >= flows_.drawn().duration()) return std::nullopt;
  return Flow{placement_.device_of(*target), flows_.drawn().size(), to_duration(cursor.seconds)};
}

// None for a device whose one target is itself.
std::optional<int> FlowSource::draw_target(Cursor& cursor) const {
  const TrafficPattern& pattern = flows_.drawn();
  const int devices = placement_.devices();
  const auto unless_itself = [&](int rank) { return rank == cursor.rank ? std::nullopt : std::optional(rank); };
  switch (pattern.pattern()) {
    case TrafficPattern::TRANSPOSE:
      return unless_itself(cursor.rank % columns_ * (devices / columns_) + cursor.rank / columns_);
    case TrafficPattern::NEIGHBOUR: return draw_neighbour(cursor);
    case TrafficPattern::INCAST: return unless_itself(pattern.target());
    case TrafficPattern::HOTSPOT:
      if (cursor.rank != pattern.target() &&
          cursor.draws.uniform() < (pattern.has_hotspot_share() ? pattern.hotspot_share() : kUsualHotspotShare))
        return pattern.target();
      break;
    case TrafficPattern::UNIFORM: break;
  }
  return (cursor.rank + 1 + cursor.draws.below(devices - 1)) % devices;
}

// A chip at the far end of one of its cables, or on the switch there. Without any, it is the next device.
int FlowSource::draw_neighbour(Cursor& cursor) const {
  const DeviceId self = placement_.device_of(cursor.rank);
  const ChipId chip = fabric_.chip_of(self);
  std::vector<DeviceId> neighbours;
  const auto add_chip = [&](Node node) {
    if (node >= fabric_.chips_per_slice() || node == fabric_.node_of(chip)) return;
    const DeviceId other =
        fabric_.device_id(fabric_.chip_id(fabric_.slice_of(chip), node), self % fabric_.devices_per_chip());
    if (placement_.holds(other)) neighbours.push_back(other);
  };
  const auto each_end = [&](Node node, auto visit) {
    for (int link = fabric_.first_link(node); link < fabric_.first_link(node + 1); ++link) visit(fabric_.link(link).to);
  };
  each_end(fabric_.node_of(chip),
           [&](Node end) { end < fabric_.chips_per_slice() ? add_chip(end) : each_end(end, add_chip); });
  if (neighbours.empty()) return (cursor.rank + 1) % placement_.devices();
  return placement_.rank_of(neighbours[cursor.draws.below(static_cast<int>(neighbours.size()))]);
}

}  // namespace podsim
