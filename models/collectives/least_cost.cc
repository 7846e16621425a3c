#include "models/collectives/least_cost.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "topology/graph/slice_graph.h"

namespace podsim {
namespace {

// The bytes a second that can reach the chip at the end of a line, along that line.
double inflow_along(const Fabric& fabric, const Dimension& dimension, bool has_neighbours) {
  const int span = std::accumulate(dimension.hops.begin(), dimension.hops.end(), 0);
  const bool may_go_round = fabric.wrap()[dimension.axis] && 2 * span >= fabric.shape()[dimension.axis];
  const int sharers = has_neighbours ? *std::min_element(dimension.hops.begin(), dimension.hops.end()) : 1;
  return (may_go_round ? 2 : 1) * dimension.pace * fabric.spec().ici_bandwidth() / sharers;
}

double latency_across(const Fabric& fabric, const Grid& grid) {
  const auto node_of = [&](DeviceId device) { return fabric.node_of(fabric.chip_of(device)); };
  const Node corner = node_of(grid.members().front());
  int hops = 0;
  for (const DeviceId member : grid.members()) hops = std::max(hops, fabric.torus_distance(corner, node_of(member)));
  const FabricSpec& spec = fabric.spec();
  return hops * std::min(spec.ici_latency(), spec.has_optical_latency() ? spec.optical_latency() : HUGE_VAL);
}

// A bound for when each member sends a shard straight to each other. Each ball of r hops round the first member is a
// cut: all that the members inside send to those outside crosses the links from hop r to hop r + 1.
double seconds_across_cuts(const Fabric& fabric, const Grid& grid) {
  const auto node_of = [&](DeviceId device) { return fabric.node_of(fabric.chip_of(device)); };
  const std::vector<int> hops = SliceGraph(fabric).hops_from(node_of(grid.members().front()));
  if (std::ranges::count(hops, SliceGraph::kUnreachable) > 0) return 0;
  std::vector<double> members(std::ranges::max(hops) + 1);
  std::vector<double> outward(members.size());
  for (const DeviceId member : grid.members()) ++members[hops[node_of(member)]];
  for (const Link& link : fabric.slice_links().first(fabric.ici_links()))
    outward[hops[link.from]] += hops[link.to] > hops[link.from] ? link.bandwidth : 0;
  double seconds = 0;
  double inside = 0;
  for (std::size_t radius = 0; radius + 1 < members.size(); ++radius) {
    inside += members[radius];
    seconds = std::max(seconds, inside * (grid.size() - inside) / grid.size() / outward[radius]);
  }
  return seconds;
}

// On a graph of one level, the algorithms that go level by level do. Their broadcast is a scatter and an all-gather.
bool sends_between_all(const Grid& grid, Collective::Kind kind, Collective::Algorithm algorithm) {
  const bool is_one_level = grid.dimensions().size() == 1 && grid.dimensions().front().kind == Dimension::Kind::kLevel;
  if (algorithm == Collective::MULTI_LEVEL || algorithm == Collective::MULTI_AXIS) return is_one_level;
  return kind != Collective::BROADCAST &&
         (algorithm == Collective::DIRECT || (algorithm == Collective::LOW_LATENCY && is_one_level));
}

}  // namespace

LeastCost least_cost(const Fabric& fabric, const Grid& grid, Collective::Kind kind, Collective::Algorithm algorithm,
                     bool has_neighbours) {
  const int passes = kind == Collective::ALL_REDUCE ? 2 : 1;
  const auto is_in_first_slice = [&](DeviceId member) {
    return member / fabric.devices_per_slice() == grid.members().front() / fabric.devices_per_slice();
  };
  if (fabric.style() == Fabric::Style::kGraph && sends_between_all(grid, kind, algorithm) &&
      std::ranges::all_of(grid.members(), is_in_first_slice))
    return {0, passes * seconds_across_cuts(fabric, grid)};
  const std::span<const Dimension> dimensions = grid.chip_dimensions();
  if (dimensions.empty() || dimensions.front().kind != Dimension::Kind::kAxis) return {};
  const int cores = dimensions.size() < grid.dimensions().size() ? grid.dimensions().front().size : 1;
  const int groups_on_a_chip = has_neighbours ? fabric.devices_per_chip() / cores : 1;

  double inflow = 0;
  double other_members = 0;      // Of a member's lines.
  double seconds_to_bisect = 0;  // If each member sends a shard straight to each other.
  for (const Dimension& dimension : dimensions) {
    const double rate = inflow_along(fabric, dimension, has_neighbours) / groups_on_a_chip;
    const double m = dimension.size;
    inflow += rate;
    other_members += m - 1;
    seconds_to_bisect = std::max(seconds_to_bisect, cores * std::floor(m * m / 4) / m / rate);
  }
  if (fabric.twisted()) {  // Paths may leave the box, and the twist doubles the bisection at most.
    inflow = 2 * kAxes * fabric.spec().ici_bandwidth();
    seconds_to_bisect /= 2;
  }

  const double across = latency_across(fabric, grid);
  const bool has_no_centre = std::ranges::all_of(dimensions, &Dimension::closed);
  const double from_root = has_no_centre ? across : across / 2;
  if (kind == Collective::BROADCAST) return {from_root, 1 / inflow};
  const double seconds_of_a_pass = (1 - static_cast<double>(cores) / grid.size()) / inflow;
  switch (algorithm) {
    case Collective::RELAY: return {across, other_members / inflow};
    case Collective::TREE: return {2 * from_root, 2 * seconds_of_a_pass};
    case Collective::DIRECT: return {passes * across, passes * std::max(seconds_of_a_pass, seconds_to_bisect)};
    case Collective::LOW_LATENCY: return {across, seconds_of_a_pass};
    default: return {passes * across, passes * seconds_of_a_pass};
  }
}

}  // namespace podsim
