#include "models/collectives/grid.h"

#include <algorithm>

#include "models/collectives/ring_order.h"

namespace podsim {
namespace {

// 2 if the sorted members are both devices of each of their chips, else 1.
int cores_taken(const Fabric& fabric, const std::vector<DeviceId>& members) {
  if (fabric.devices_per_chip() == 1 || members.size() % 2 != 0) return 1;
  for (std::size_t i = 0; i < members.size(); i += 2) {
    if (fabric.chip_of(members[i]) != fabric.chip_of(members[i + 1])) return 1;
  }
  return 2;
}

// On a twisted torus, the way round a short axis ends in another line, which must be of the group too.
bool wraps_into_group(const Fabric& fabric, const std::vector<DeviceId>& members, int axis) {
  if (!fabric.twisted()) return true;
  return std::all_of(members.begin(), members.end(), [&](DeviceId device) {
    const Node chip = fabric.node_of(fabric.chip_of(device));
    Position twin = across_face(fabric.shape(), true, fabric.position(chip), axis);
    twin[axis] = fabric.position(chip)[axis];
    return std::binary_search(members.begin(), members.end(),
                              device + (fabric.shape().index(twin) - chip) * fabric.devices_per_chip());
  });
}

// A ring where the way round is no longer than the other hops; else a line.
Dimension dimension_along(const Fabric& fabric, const std::vector<DeviceId>& members, int axis,
                          const std::vector<int>& at) {
  if (fabric.style() != Fabric::Style::kTorus) return {Dimension::Kind::kLevel, static_cast<int>(at.size()), true};
  Dimension dimension{
      .kind = Dimension::Kind::kAxis, .size = static_cast<int>(at.size()), .closed = false, .axis = axis};
  for (std::size_t i = 1; i < at.size(); ++i) dimension.hops.push_back(at[i] - at[i - 1]);
  if (axis == 2 && fabric.spec().has_z_bandwidth())
    dimension.pace = fabric.spec().z_bandwidth() / fabric.spec().ici_bandwidth();
  const int way_round = fabric.shape()[axis] - at.back() + at.front();
  dimension.closed = fabric.wrap()[axis] &&
                     way_round <= *std::max_element(dimension.hops.begin(), dimension.hops.end()) &&
                     wraps_into_group(fabric, members, axis);
  if (dimension.closed) dimension.hops.push_back(way_round);
  return dimension;
}

}  // namespace

std::vector<ChipId> chips_of(const Fabric& fabric, std::span<const DeviceId> sorted) {
  std::vector<ChipId> chips;
  for (const DeviceId device : sorted) {
    if (chips.empty() || chips.back() != fabric.chip_of(device)) chips.push_back(fabric.chip_of(device));
  }
  return chips;
}

Grid Grid::natural(const Fabric& fabric, std::vector<DeviceId> members) {
  if (!fabric.is_routed()) return single_ring(fabric, std::move(members));
  std::sort(members.begin(), members.end());
  const int cores = cores_taken(fabric, members);
  std::array<std::vector<int>, kAxes> coordinates;
  for (std::size_t i = 0; i < members.size(); i += cores) {
    const ChipId chip = fabric.chip_of(members[i]);
    if (i > 0 && chip == fabric.chip_of(members[i - 1])) return single_ring(fabric, std::move(members));
    for (int axis = 0; axis < kAxes; ++axis) {
      std::vector<int>& seen = coordinates[axis];
      const int at = fabric.position(fabric.node_of(chip))[axis];
      const auto place = std::lower_bound(seen.begin(), seen.end(), at);
      if (place == seen.end() || *place != at) seen.insert(place, at);
    }
  }
  if (cores * coordinates[0].size() * coordinates[1].size() * coordinates[2].size() != members.size()) {
    return single_ring(fabric, std::move(members));
  }
  Grid grid;
  if (cores > 1) grid.dimensions_.push_back({Dimension::Kind::kCore, cores, false});
  for (int axis = 0; axis < kAxes; ++axis) {
    if (coordinates[axis].size() > 1)
      grid.dimensions_.push_back(dimension_along(fabric, members, axis, coordinates[axis]));
  }
  grid.members_ = std::move(members);
  return grid;
}

Grid Grid::single_ring(const Fabric& fabric, std::vector<DeviceId> members) {
  std::sort(members.begin(), members.end());
  const std::vector<ChipId> chips = chips_of(fabric, members);
  Grid grid;
  for (const ChipId chip : fabric.is_routed() ? ring_order(fabric, chips) : chips) {
    auto device = std::lower_bound(members.begin(), members.end(), chip * fabric.devices_per_chip());
    for (; device != members.end() && fabric.chip_of(*device) == chip; ++device) grid.members_.push_back(*device);
  }
  const int cores = cores_taken(fabric, members);
  if (cores > 1) grid.dimensions_.push_back({Dimension::Kind::kCore, cores, false});
  if (grid.size() > cores) {
    grid.dimensions_.push_back(
        {fabric.is_routed() ? Dimension::Kind::kRouted : Dimension::Kind::kSwitched, grid.size() / cores, true});
  }
  return grid;
}

Grid Grid::in_id_order(std::vector<DeviceId> members) {
  std::sort(members.begin(), members.end());
  Grid grid;
  grid.members_ = std::move(members);
  grid.dimensions_.push_back({Dimension::Kind::kRouted, grid.size(), true});
  return grid;
}

std::span<const Dimension> Grid::chip_dimensions() const {
  const bool has_core = !dimensions_.empty() && dimensions_.front().kind == Dimension::Kind::kCore;
  return std::span(dimensions_).subspan(has_core ? 1 : 0);
}

void Grid::open_rings() {
  for (Dimension& dimension : dimensions_) dimension.closed = false;
}

int Grid::stride(int dimension) const {
  int stride = 1;
  for (int earlier = 0; earlier < dimension; ++earlier) stride *= dimensions_[earlier].size;
  return stride;
}

double Grid::lay(int dimension, const SegmentLoads& loads, int rounds, Router& router, int begin, int end) const {
  const Dimension& along = dimensions_[dimension];
  const int step = stride(dimension);
  const auto hop = [&](DeviceId from, DeviceId to, int segment, int direction, double bytes) {
    if (bytes == 0) return 0.0;
    if (along.kind != Dimension::Kind::kAxis) return router.send(from, to, bytes);
    return router.send_along(router.fabric().chip_of(from), along.axis, direction, along.hops[segment], bytes);
  };
  double slowest = 0;
  for (int block = begin; block < end; block += step * along.size) {
    for (int first = block; first < block + step; ++first) {
      double total = 0;
      int used = 0;
      for (int i = 0; i < along.segments(); ++i) {
        const DeviceId a = members_[first + i * step];
        const DeviceId b = members_[first + (i + 1) % along.size * step];
        const double ahead = hop(a, b, i, 1, loads.forward[i]);
        const double latency = std::max(ahead, hop(b, a, i, -1, loads.backward[i]));
        slowest = std::max(slowest, latency);
        total += latency;
        used += loads.forward[i] + loads.backward[i] > 0 ? 1 : 0;
      }
      slowest = std::max(slowest, total * rounds / std::max(used, 1));
    }
  }
  return slowest;
}

double Grid::exchange(int dimension, double bytes, Router& router) const {
  const int step = stride(dimension);
  const int length = dimensions_[dimension].size;
  std::vector<DeviceId> line(length);
  double slowest = 0;
  for (int block = 0; block < size(); block += step * length) {
    for (int first = block; first < block + step; ++first) {
      for (int i = 0; i < length; ++i) line[i] = members_[first + i * step];
      slowest = std::max(slowest, router.send_between_all(line, bytes));
    }
  }
  return slowest;
}

}  // namespace podsim
