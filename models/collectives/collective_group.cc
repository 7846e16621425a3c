#include "models/collectives/collective_group.h"

#include <algorithm>

#include "engine/base/text.h"

namespace podsim {
namespace {

// A ring through more chips than this only adds steps to what their axes do together.
constexpr int kLargestEmbeddedRing = 64;

// Each byte that a member sends is read from HBM, and each that it receives is written; a reduction also reads its own.
constexpr double kAccessesToMove = 2;
constexpr double kAccessesToReduce = 3;

double share_of_others(int members) { return 1 - 1.0 / members; }

std::vector<std::vector<DeviceId>> split_by_island(const Fabric& fabric, std::vector<DeviceId> members) {
  std::sort(members.begin(), members.end());
  const auto island_of = [&](DeviceId device) { return fabric.island_of(fabric.chip_of(device)); };
  if (island_of(members.front()) == island_of(members.back())) return {members};
  std::vector<std::vector<DeviceId>> islands;
  for (const DeviceId device : members) {
    if (islands.empty() || island_of(islands.back().front()) != island_of(device)) islands.emplace_back();
    islands.back().push_back(device);
  }
  return islands;
}

}  // namespace

CollectiveGroup::CollectiveGroup(const Fabric& fabric, std::vector<DeviceId> members, int slice_copies,
                                 bool interleaved)
    : fabric_(fabric), members_(std::move(members)), slice_copies_(slice_copies), interleaved_(interleaved) {
  auto islands = split_by_island(fabric, members_);
  const auto is_as_large = [&](const std::vector<DeviceId>& island) { return island.size() == islands.front().size(); };
  if (!std::all_of(islands.begin(), islands.end(), is_as_large)) {
    islands_.push_back(Grid::in_id_order(members_));
    return;
  }
  for (auto& island : islands) islands_.push_back(Grid::natural(fabric, std::move(island)));
}

std::vector<Collective::Algorithm> CollectiveGroup::candidates(Collective::Kind kind) const {
  if (kind == Collective::ALL_TO_ALL || kind == Collective::PERMUTE) return {Collective::DIRECT};
  const auto dimensions = islands_.front().chip_dimensions();
  if (dimensions.size() <= 1) return {Collective::RING, Collective::LOW_LATENCY};
  const bool is_mesh = std::none_of(dimensions.begin(), dimensions.end(), [](const Dimension& d) { return d.closed; });
  if (is_mesh && islands_.front().size() <= kLargestEmbeddedRing) {
    return {Collective::EMBEDDED_RING, Collective::MULTI_AXIS, Collective::LOW_LATENCY};
  }
  return {Collective::MULTI_AXIS, Collective::LOW_LATENCY};
}

Collective::Algorithm CollectiveGroup::realised(Collective::Algorithm algorithm) const {
  const auto dimensions = islands_.front().chip_dimensions();
  if (algorithm != Collective::RING && algorithm != Collective::MULTI_AXIS) return algorithm;
  if (dimensions.size() > 1) return algorithm == Collective::RING ? Collective::EMBEDDED_RING : algorithm;
  if (dimensions.empty()) return Collective::RING;
  if (dimensions.front().kind == Dimension::Kind::kRouted) return Collective::EMBEDDED_RING;
  return dimensions.front().closed ? Collective::RING : Collective::LINE;
}

std::string CollectiveGroup::algorithm_name(Collective::Algorithm algorithm) const {
  if (size() == 1) return "none";
  const std::string name = lower_case(Collective::Algorithm_Name(realised(algorithm)));
  return islands() > 1 && islands_.front().size() > 1 ? "hierarchical_" + name : name;
}

Grid CollectiveGroup::grid_for(const Grid& natural, Collective::Algorithm algorithm) const {
  const auto dimensions = natural.chip_dimensions();
  const bool is_on_axes = !dimensions.empty() && dimensions.front().kind == Dimension::Kind::kAxis;
  if (realised(algorithm) == Collective::EMBEDDED_RING && is_on_axes)
    return Grid::single_ring(fabric_, natural.members());
  Grid grid = natural;
  if (algorithm == Collective::LINE) grid.open_rings();
  return grid;
}

std::vector<Phase> CollectiveGroup::phases(Collective::Kind kind, Collective::Algorithm algorithm,
                                           Router& router) const {
  if (size() == 1) return {};
  if (kind == Collective::ALL_TO_ALL) return {all_to_all(router)};
  if (kind == Collective::BROADCAST) return broadcast(algorithm, router);
  if (kind == Collective::PERMUTE) {
    std::vector<std::pair<DeviceId, DeviceId>> pairs;
    pairs.reserve(size());
    for (int i = 0; i < size(); ++i) pairs.emplace_back(members_[i], members_[(i + 1) % size()]);
    return {permute_phase(pairs, router)};
  }
  if (kind == Collective::ALL_REDUCE && algorithm == Collective::LOW_LATENCY && islands() == 1) {
    const Pass pass = straight_pass(islands_.front(), true, router);
    double arrays = 0;
    for (const Dimension& dimension : islands_.front().dimensions()) arrays += dimension.size - 1;
    return {take_phase(router, pass.latency, pass.steps, kAccessesToReduce * arrays)};
  }
  const bool has_inner = islands_.front().size() > 1;
  const bool is_straight = algorithm == Collective::LOW_LATENCY || algorithm == Collective::DIRECT;
  std::vector<Phase> phases;
  if (has_inner && kind != Collective::ALL_GATHER) phases.push_back(within_islands(Flow::kScatter, algorithm, router));
  if (islands() > 1) phases.push_back(between_islands(kind == Collective::ALL_REDUCE ? 2 : 1, is_straight, router));
  if (has_inner && kind != Collective::REDUCE_SCATTER)
    phases.push_back(within_islands(Flow::kGather, algorithm, router));
  return phases;
}

Phase CollectiveGroup::within_islands(Flow flow, Collective::Algorithm algorithm, Router& router, int skipped) const {
  Pass slowest;
  for (int island = 0; island < std::ssize(islands_); ++island) {
    if (island == skipped) continue;
    const Grid grid = grid_for(islands_[island], algorithm);
    const Pass pass = algorithm == Collective::DIRECT
                          ? Pass{router.send_between_all(grid.members(), 1.0 / grid.size()), 1}
                      : algorithm == Collective::LOW_LATENCY ? straight_pass(grid, false, router)
                                                             : neighbour_pass(grid, flow, interleaved_, router);
    slowest = {std::max(slowest.latency, pass.latency), std::max(slowest.steps, pass.steps)};
  }
  const double accesses = flow == Flow::kScatter ? kAccessesToReduce : kAccessesToMove;
  return take_phase(router, slowest.latency, slowest.steps, accesses * share_of_others(islands_.front().size()));
}

// A one-way ring of counterparts, or one step from each to all. The bytes at each NIC are the same.
Phase CollectiveGroup::between_islands(int passes, bool straight, Router& router) const {
  const double bytes = passes * share_of_others(islands()) / islands_.front().size();
  const int steps = passes * (straight ? 1 : islands() - 1);
  const double latency = send_to_counterparts(bytes, straight, router);
  return take_phase(router, steps * latency, steps, kAccessesToMove * bytes);
}

// Every member sends and receives alike, and the network's core is not a bottleneck, so all that matters of a message's
// destination is whether it lies in another slice.
double CollectiveGroup::send_to_counterparts(double bytes, bool to_all, Router& router) const {
  const auto slice_of = [&](const Grid& grid) { return fabric_.slice_of(fabric_.chip_of(grid.members().front())); };
  std::vector<int> islands_in_slice(fabric_.slices());
  for (const Grid& grid : islands_) ++islands_in_slice[slice_of(grid)];
  double latency = 0;
  for (std::size_t island = 0; island < islands_.size(); ++island) {
    const Grid& here = islands_[island];
    const Grid& next = islands_[(island + 1) % islands_.size()];
    const bool next_is_elsewhere =
        slice_of(here) != slice_of(next) || (slice_copies_ > 1 && island + 1 == islands_.size());
    const double elsewhere = to_all              ? (islands() - islands_in_slice[slice_of(here)]) / (islands() - 1.0)
                             : next_is_elsewhere ? 1
                                                 : 0;
    for (int i = 0; i < here.size(); ++i) {
      const ChipId from = fabric_.chip_of(here.members()[i]);
      const ChipId to = fabric_.chip_of(next.members()[i]);
      if (elsewhere > 0) latency = std::max(latency, router.send_over_dcn(from, to, bytes * elsewhere, true));
      if (elsewhere < 1) latency = std::max(latency, router.send_over_dcn(from, to, bytes * (1 - elsewhere), false));
    }
  }
  return latency;
}

// Within its island a member hands each other member all that is meant for that one's counterparts.
Phase CollectiveGroup::all_to_all(Router& router) const {
  const int inner = islands_.front().size();
  double latency = 0;
  for (const Grid& grid : islands_) latency = std::max(latency, router.send_between_all(grid.members(), 1.0 / inner));
  if (islands() > 1) latency += send_to_counterparts(share_of_others(islands()), true, router);
  return take_phase(router, latency, 1, kAccessesToMove * (share_of_others(inner) + share_of_others(islands())));
}

// The root's island gets the array; its members pass a shard each down the chain of islands; the others gather.
std::vector<Phase> CollectiveGroup::broadcast(Collective::Algorithm algorithm, Router& router) const {
  const DeviceId root = members_.front();
  const auto holds_root = [&](const Grid& grid) {
    return std::count(grid.members().begin(), grid.members().end(), root) > 0;
  };
  const auto home = static_cast<int>(std::find_if(islands_.begin(), islands_.end(), holds_root) - islands_.begin());
  const Grid grid = grid_for(islands_[home], algorithm);
  Pass pass;
  if (algorithm == Collective::DIRECT) {
    pass = {router.send_to_each(root, grid.members(), 1), 1};
  } else if (realised(algorithm) == Collective::MULTI_AXIS) {
    pass = {router.send_to_each(root, grid.members(), 1.0 / grid.size()), 1};
    pass += neighbour_pass(grid, Flow::kGather, interleaved_, router);
  } else {
    pass = broadcast_pass(grid, root, algorithm == Collective::LOW_LATENCY, router);
  }
  std::vector<Phase> phases;
  if (grid.size() > 1) phases.push_back(take_phase(router, pass.latency, pass.steps, kAccessesToMove));
  if (islands() == 1) return phases;

  double latency = 0;
  for (int hop = 1; hop < islands(); ++hop) {
    const Grid& from = islands_[(home + hop - 1) % islands()];
    const Grid& to = islands_[(home + hop) % islands()];
    for (int i = 0; i < from.size(); ++i) latency = router.send(from.members()[i], to.members()[i], 1.0 / grid.size());
  }
  phases.push_back(take_phase(router, latency * (islands() - 1), islands() - 1, kAccessesToMove / grid.size()));
  if (grid.size() > 1) phases.push_back(within_islands(Flow::kGather, algorithm, router, home));
  return phases;
}

Phase permute_phase(std::span<const std::pair<DeviceId, DeviceId>> pairs, Router& router) {
  double latency = 0;
  for (const auto& [from, to] : pairs) latency = std::max(latency, router.send(from, to, 1));
  return take_phase(router, latency, 1, kAccessesToMove);
}

}  // namespace podsim
