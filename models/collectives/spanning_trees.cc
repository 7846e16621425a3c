#include "models/collectives/spanning_trees.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "topology/graph/slice_graph.h"

namespace podsim {
namespace {

// The neighbours of one chip, as places in the group's list of chips, and the rate of all cables from each.
struct Neighbours {
  std::vector<int> chips;
  std::vector<double> rates;
};

Neighbours neighbours_among(const Fabric& fabric, const std::vector<ChipId>& sorted, ChipId chip) {
  std::map<int, double> rates;
  const Node node = fabric.node_of(chip);
  for (int id = fabric.first_link(node); id < fabric.first_link(node + 1); ++id) {
    const Link& link = fabric.link(id);
    if (link.to >= fabric.chips_per_slice()) continue;
    const ChipId next = fabric.chip_id(fabric.slice_of(chip), link.to);
    const auto found = std::lower_bound(sorted.begin(), sorted.end(), next);
    if (found != sorted.end() && *found == next) rates[static_cast<int>(found - sorted.begin())] += link.bandwidth;
  }
  Neighbours neighbours;
  for (const auto& [other, rate] : rates) {
    neighbours.chips.push_back(other);
    neighbours.rates.push_back(rate);
  }
  return neighbours;
}

// How many shards a chip takes from each neighbour. `offers` counts the shards that each set of neighbours can give.
// Each shard is split by weight, and a busy neighbour's weight shrinks until the cables are loaded evenly.
std::vector<double> shards_by_neighbour(const std::map<std::vector<int>, int>& offers,
                                        const std::vector<double>& rates) {
  constexpr int kRounds = 40;
  constexpr double kLeastWeight = 1e-100;
  std::vector<double> weights = rates;
  std::vector<double> shards(rates.size());
  for (int round = 0; round < kRounds; ++round) {
    std::fill(shards.begin(), shards.end(), 0);
    for (const auto& [givers, count] : offers) {
      double total = 0;
      for (const int giver : givers) total += weights[giver];
      for (const int giver : givers) shards[giver] += count * weights[giver] / total;
    }
    // No count is zero, since each neighbour gives its own shard.
    for (std::size_t i = 0; i < rates.size(); ++i) weights[i] *= rates[i] / shards[i];
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (double& weight : weights) weight = std::max(kLeastWeight, weight / total);
  }
  return shards;
}

}  // namespace

std::optional<SpanningTrees> SpanningTrees::over(const Fabric& fabric, std::vector<DeviceId> members) {
  std::sort(members.begin(), members.end());
  const std::vector<ChipId> chips = chips_of(fabric, members);
  const int count = static_cast<int>(chips.size());
  if (count > kMostChips || members.size() % chips.size() != 0) return std::nullopt;
  const std::size_t cores = members.size() / chips.size();

  std::vector<Neighbours> neighbours;
  std::vector<std::pair<Node, Node>> links;
  for (int chip = 0; chip < count; ++chip) {
    for (const int other : neighbours.emplace_back(neighbours_among(fabric, chips, chips[chip])).chips)
      links.emplace_back(chip, other);
  }
  const SliceGraph graph(count, links);
  SpanningTrees trees;
  std::vector<std::vector<int>> distances;
  for (int chip = 0; chip < count; ++chip) {
    const std::vector<int>& row = distances.emplace_back(graph.hops_from(chip));
    if (std::count(row.begin(), row.end(), SliceGraph::kUnreachable) > 0) return std::nullopt;
    trees.diameter_ = std::max(trees.diameter_, *std::max_element(row.begin(), row.end()));
  }

  trees.has_two_cores_ = cores > 1;
  std::vector<int> givers;
  for (int chip = 0; chip < count; ++chip) {
    const Neighbours& own = neighbours[chip];
    std::map<std::vector<int>, int> offers;
    for (int source = 0; source < count; ++source) {
      givers.clear();
      for (int i = 0; i < std::ssize(own.chips); ++i) {
        if (distances[own.chips[i]][source] < distances[chip][source]) givers.push_back(i);
      }
      ++offers[givers];
    }
    const std::vector<double> shards = shards_by_neighbour(offers, own.rates);
    const DeviceId first = members[chip * cores];
    for (std::size_t i = 0; i < shards.size(); ++i)
      trees.hops_.push_back({members[own.chips[i] * cores], first, shards[i] / count});
    if (cores == 1) continue;
    // The two devices of a chip each gather half of the array, and then trade their halves.
    const DeviceId second = members[chip * cores + 1];
    trees.hops_.insert(trees.hops_.end(), {{first, second, 0.5}, {second, first, 0.5}});
  }
  return trees;
}

Pass SpanningTrees::pass(Flow flow, Router& router) const {
  double latency = 0;
  for (const auto& [from, to, bytes] : hops_)
    latency = std::max(latency, flow == Flow::kGather ? router.send(from, to, bytes) : router.send(to, from, bytes));
  return {diameter_ * latency, diameter_ + (has_two_cores_ ? 1 : 0)};
}

}  // namespace podsim
