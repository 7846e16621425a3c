#include "models/collectives/collective_group.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "engine/base/text.h"

namespace podsim {
namespace {

// On a larger mesh, one ring through all chips takes more rounds than `multi_axis` and is no faster.
constexpr int kLargestEmbeddedRing = 64;

// Spanning trees take a search from each chip, and on a larger torus they are no faster than `multi_axis`.
constexpr int kLargestSearchedBox = 512;

// Of two that are equally fast, the earlier is taken.
constexpr std::array kAlgorithms = {
    Collective::MULTI_AXIS,  Collective::RING,        Collective::EMBEDDED_RING, Collective::LINE,
    Collective::LOW_LATENCY, Collective::MULTI_LEVEL, Collective::DIRECT,        Collective::RECURSIVE_HALVING,
    Collective::TREE,        Collective::RELAY,       Collective::SPANNING_TREES};

// Each byte that a member sends is read from HBM, and each that it receives is written; a reduction also reads its own.
constexpr double kAccessesToMove = 2;
constexpr double kAccessesToReduce = 3;

bool is_small_mesh(const Grid& grid) {
  const auto is_line = [](const Dimension& one) { return one.kind == Dimension::Kind::kAxis && !one.closed; };
  const auto dimensions = grid.chip_dimensions();
  return std::all_of(dimensions.begin(), dimensions.end(), is_line) && grid.size() <= kLargestEmbeddedRing;
}

// Whether its chips lie along a torus's axes, or along the levels of another graph.
bool is_box(const Grid& grid) {
  const auto dimensions = grid.chip_dimensions();
  return std::all_of(dimensions.begin(), dimensions.end(), [](const Dimension& one) {
    return one.kind == Dimension::Kind::kAxis || one.kind == Dimension::Kind::kLevel;
  });
}

bool has_levels(const Grid& grid) {
  return !grid.chip_dimensions().empty() && grid.chip_dimensions().front().kind == Dimension::Kind::kLevel;
}

double share_of_others(int members) { return 1 - 1.0 / members; }

std::vector<std::vector<DeviceId>> split_by_domain(const Fabric& fabric, std::vector<DeviceId> members) {
  std::sort(members.begin(), members.end());
  const auto domain_of = [&](DeviceId device) { return fabric.domain_of(fabric.chip_of(device)); };
  if (domain_of(members.front()) == domain_of(members.back())) return {members};
  std::vector<std::vector<DeviceId>> domains;
  for (const DeviceId device : members) {
    if (domains.empty() || domain_of(domains.back().front()) != domain_of(device)) domains.emplace_back();
    domains.back().push_back(device);
  }
  return domains;
}

}  // namespace

CollectiveGroup::CollectiveGroup(const Fabric& fabric, const Stack& stack, std::vector<DeviceId> members,
                                 int unbuilt_members, bool interleaved)
    : fabric_(fabric), members_(std::move(members)), unbuilt_members_(unbuilt_members), interleaved_(interleaved) {
  auto domains = split_by_domain(fabric, members_);
  const auto is_as_large = [&](const std::vector<DeviceId>& domain) { return domain.size() == domains.front().size(); };
  if (!std::all_of(domains.begin(), domains.end(), is_as_large)) {
    domains_.push_back(Grid::in_id_order(members_));
    return;
  }
  for (auto& domain : domains) domains_.push_back(Grid::natural(fabric, std::move(domain)));
  is_one_ring_ = stack.one_ring_below_a_cube() && fabric.spec().cube_side() > 0 && is_small_mesh(domains_.front());
}

std::vector<Collective::Algorithm> CollectiveGroup::candidates(Collective::Kind kind) const {
  if (kind == Collective::ALL_TO_ALL || kind == Collective::PERMUTE) return {Collective::DIRECT};
  std::vector algorithms = {Collective::MULTI_AXIS};
  if (domains_.front().chip_dimensions().size() <= 1) {
    algorithms = {Collective::RING};
  } else if (is_small_mesh(domains_.front())) {
    algorithms = {Collective::EMBEDDED_RING, Collective::MULTI_AXIS};
  }
  if (!is_one_ring_) algorithms.push_back(Collective::LOW_LATENCY);
  if (is_one_ring_ && kind == Collective::ALL_REDUCE && domains() == 1) algorithms.push_back(Collective::RELAY);
  return algorithms;
}

std::vector<Collective::Algorithm> CollectiveGroup::other_algorithms(Collective::Kind kind) const {
  if (kind == Collective::ALL_TO_ALL || kind == Collective::PERMUTE || size() == 1) return {};
  const std::vector<Collective::Algorithm> usual = candidates(kind);
  std::vector<Collective::Algorithm> others;
  for (const Collective::Algorithm next : kAlgorithms) {
    const auto is_the_same = [&](Collective::Algorithm listed) { return realised(listed) == realised(next); };
    if (std::ranges::none_of(usual, is_the_same) && std::ranges::none_of(others, is_the_same)) others.push_back(next);
  }
  if (fabric_.style() == Fabric::Style::kTorus && domains_.front().size() > kLargestSearchedBox)
    std::erase(others, Collective::SPANNING_TREES);
  return others;
}

LeastCost CollectiveGroup::least_cost_of(Collective::Kind kind, Collective::Algorithm algorithm,
                                         bool has_neighbours) const {
  LeastCost least = least_cost(fabric_, domains_.front(), kind, algorithm, has_neighbours);
  // Within one domain, such an all-reduce sends whole arrays, as a relay does.
  if (algorithm == Collective::LOW_LATENCY && kind == Collective::ALL_REDUCE && domains() == 1) {
    const LeastCost relay = least_cost(fabric_, domains_.front(), kind, Collective::RELAY, has_neighbours);
    least.seconds_per_byte = std::max(least.seconds_per_byte, relay.seconds_per_byte);
  }
  return least;
}

std::optional<std::string> CollectiveGroup::obstacle(Collective::Kind kind, Collective::Algorithm algorithm) const {
  if ((kind == Collective::ALL_TO_ALL || kind == Collective::PERMUTE) && algorithm != Collective::DIRECT)
    return fmt::format("{} is always direct", lower_case(Collective::Kind_Name(kind)));
  if (size() == 1 || algorithm == Collective::DIRECT) return std::nullopt;
  if (algorithm == Collective::RELAY && (kind != Collective::ALL_REDUCE || domains() > 1))
    return "only an all-reduce within one slice can be relayed";
  if (algorithm == Collective::TREE &&
      ((kind != Collective::BROADCAST && kind != Collective::ALL_REDUCE) || domains() > 1))
    return "`tree` is for a broadcast or an all-reduce within one slice or node";
  for (int domain = 0; domain < std::ssize(domains_); ++domain) {
    const Grid& grid = domains_[domain];
    if (algorithm == Collective::MULTI_AXIS && !is_box(grid))
      return "`multi_axis` needs a group that is a box along the fabric's axes";
    if (algorithm == Collective::RECURSIVE_HALVING && !std::has_single_bit(grid.members().size()))
      return fmt::format("`recursive_halving` needs a power of two of devices, not {}", grid.size());
    if (algorithm == Collective::SPANNING_TREES && !spanning_trees(domain)) {
      return fmt::format("`spanning_trees` needs a group that its own cables join, within the limit of {} chips",
                         SpanningTrees::kMostChips);
    }
  }
  return std::nullopt;
}

const std::optional<SpanningTrees>& CollectiveGroup::spanning_trees(int domain) const {
  const auto [known, is_new] = spanning_trees_.try_emplace(domain);
  if (is_new) known->second = SpanningTrees::over(fabric_, domains_[domain].members());
  return known->second;
}

Collective::Algorithm CollectiveGroup::realised(Collective::Algorithm algorithm) const {
  const auto dimensions = domains_.front().chip_dimensions();
  if (algorithm != Collective::RING && algorithm != Collective::MULTI_AXIS) return algorithm;
  if (dimensions.size() > 1 || has_levels(domains_.front()))
    return algorithm == Collective::RING ? Collective::EMBEDDED_RING : algorithm;
  if (dimensions.empty()) return Collective::RING;
  if (dimensions.front().kind == Dimension::Kind::kRouted) return Collective::EMBEDDED_RING;
  return dimensions.front().closed ? Collective::RING : Collective::LINE;
}

std::string CollectiveGroup::algorithm_name(Collective::Algorithm algorithm) const {
  if (size() == 1) return "none";
  const std::string name = lower_case(Collective::Algorithm_Name(realised(algorithm)));
  return domains() > 1 && domains_.front().size() > 1 ? "hierarchical_" + name : name;
}

Grid CollectiveGroup::grid_for(int domain, Collective::Algorithm algorithm) const {
  const Grid& natural = domains_[domain];
  const auto dimensions = natural.chip_dimensions();
  const bool relays_round_all = algorithm == Collective::RELAY && is_one_ring_ && dimensions.size() > 1;
  const bool needs_neighbours = algorithm == Collective::LINE || algorithm == Collective::RELAY;
  const bool takes_one_ring = !dimensions.empty() && is_box(natural) &&
                              (realised(algorithm) == Collective::EMBEDDED_RING || relays_round_all ||
                               (needs_neighbours && has_levels(natural)));
  if (takes_one_ring && !rings_.contains(domain)) rings_.emplace(domain, Grid::single_ring(fabric_, natural.members()));
  Grid grid = takes_one_ring ? rings_.at(domain) : natural;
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
  if (algorithm == Collective::TREE) {
    const Pass pass = tree_all_reduce_pass(domains_.front(), router);
    return {take_phase(router, pass.latency, pass.rounds, kAccessesToReduce + kAccessesToMove)};
  }
  const bool sends_whole_arrays = algorithm == Collective::LOW_LATENCY || algorithm == Collective::RELAY;
  if (kind == Collective::ALL_REDUCE && sends_whole_arrays && domains() == 1)
    return {whole_array_all_reduce(algorithm, router)};
  const bool has_inner = domains_.front().size() > 1;
  const bool is_straight =
      algorithm == Collective::LOW_LATENCY || algorithm == Collective::DIRECT || algorithm == Collective::MULTI_LEVEL;
  std::vector<Phase> phases;
  if (has_inner && kind != Collective::ALL_GATHER) phases.push_back(within_domains(Flow::kScatter, algorithm, router));
  if (domains() > 1) phases.push_back(between_domains(kind == Collective::ALL_REDUCE ? 2 : 1, is_straight, router));
  if (has_inner && kind != Collective::REDUCE_SCATTER)
    phases.push_back(within_domains(Flow::kGather, algorithm, router));
  return phases;
}

// A stack that runs a small mesh as one ring takes a round for each other chip, since each half of the array goes all
// the way round. The loads on the links stay those of the pass.
Pass CollectiveGroup::round_one_ring(Pass pass, const Grid& grid) const {
  if (!is_one_ring_) return pass;
  int chips = 1;
  for (const Dimension& dimension : grid.chip_dimensions()) chips *= dimension.size;
  const int rounds = chips - 1 + (grid.size() > chips ? 1 : 0);
  return {std::max(pass.latency, (chips - 1) * fabric_.spec().ici_latency()), std::max(pass.rounds, rounds)};
}

Phase CollectiveGroup::whole_array_all_reduce(Collective::Algorithm algorithm, Router& router) const {
  const Grid grid = grid_for(0, algorithm);
  const Pass pass = algorithm == Collective::RELAY ? round_one_ring(relay_pass(grid, router), grid)
                                                   : straight_pass(grid, true, router);
  double arrays = 0;
  for (const Dimension& dimension : grid.dimensions()) arrays += dimension.size - 1;
  return take_phase(router, pass.latency, pass.rounds, kAccessesToReduce * arrays);
}

// A reduce-scatter or an all-gather.
Pass CollectiveGroup::shard_pass(int domain, Flow flow, Collective::Algorithm algorithm, Router& router) const {
  const Grid grid = grid_for(domain, algorithm);
  switch (algorithm) {
    case Collective::DIRECT: return {router.send_between_all(grid.members(), 1.0 / grid.size()), 1};
    case Collective::LOW_LATENCY:
    case Collective::MULTI_LEVEL: return straight_pass(grid, false, router);
    case Collective::RECURSIVE_HALVING: return halving_pass(grid, router);
    case Collective::SPANNING_TREES: return spanning_trees(domain)->pass(flow, router);
    default: return round_one_ring(neighbour_pass(grid, flow, interleaved_, router), grid);
  }
}

Phase CollectiveGroup::within_domains(Flow flow, Collective::Algorithm algorithm, Router& router,
                                      std::optional<int> skipped) const {
  Pass slowest;
  for (int domain = 0; domain < std::ssize(domains_); ++domain) {
    if (domain == skipped) continue;
    const Pass pass = shard_pass(domain, flow, algorithm, router);
    slowest = {std::max(slowest.latency, pass.latency), std::max(slowest.rounds, pass.rounds)};
  }
  const double accesses = flow == Flow::kScatter ? kAccessesToReduce : kAccessesToMove;
  return take_phase(router, slowest.latency, slowest.rounds, accesses * share_of_others(domains_.front().size()));
}

// A one-way ring of counterparts, or one round from each to all. The bytes at each NIC are the same.
Phase CollectiveGroup::between_domains(int passes, bool straight, Router& router) const {
  const double bytes = passes * share_of_others(domains()) / domains_.front().size();
  const int rounds = passes * (straight ? 1 : domains() - 1);
  const double latency = send_to_counterparts(bytes, straight, router);
  Phase phase = take_phase(router, rounds * latency, rounds, kAccessesToMove * bytes);
  phase.dcn_messages = passes * (domains() - 1);
  return phase;
}

// Every member sends and receives alike, and the network's core is one pool, so all that matters of a message's
// destination is whether it lies in another slice.
double CollectiveGroup::send_to_counterparts(double bytes, bool to_all, Router& router) const {
  const auto slice_of = [&](const Grid& grid) { return fabric_.slice_of(fabric_.chip_of(grid.members().front())); };
  std::vector<int> domains_in_slice(fabric_.slices());
  for (const Grid& grid : domains_) ++domains_in_slice[slice_of(grid)];
  double latency = 0;
  for (std::size_t domain = 0; domain < domains_.size(); ++domain) {
    const Grid& here = domains_[domain];
    const Grid& next = domains_[(domain + 1) % domains_.size()];
    const bool next_is_elsewhere =
        slice_of(here) != slice_of(next) || (unbuilt_members_ > 0 && domain + 1 == domains_.size());
    const double elsewhere = to_all              ? (domains() - domains_in_slice[slice_of(here)]) / (domains() - 1.0)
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

// Within its domain a member hands each other member all that is meant for that one's counterparts.
Phase CollectiveGroup::all_to_all(Router& router) const {
  const int inner = domains_.front().size();
  double latency = 0;
  for (const Grid& grid : domains_) latency = std::max(latency, router.send_between_all(grid.members(), 1.0 / inner));
  if (domains() > 1) latency += send_to_counterparts(share_of_others(domains()), true, router);
  Phase phase = take_phase(router, latency, 1, kAccessesToMove * (share_of_others(inner) + share_of_others(domains())));
  phase.ici_messages = inner - 1;
  phase.dcn_messages = std::max(phase.dcn_messages, domains() - 1);
  return phase;
}

// The root's domain gets the array; its members pass a shard each down the chain of domains; the others gather.
std::vector<Phase> CollectiveGroup::broadcast(Collective::Algorithm algorithm, Router& router) const {
  const DeviceId root = members_.front();
  const auto holds_root = [&](const Grid& grid) {
    return std::count(grid.members().begin(), grid.members().end(), root) > 0;
  };
  const auto home = static_cast<int>(std::find_if(domains_.begin(), domains_.end(), holds_root) - domains_.begin());
  const Grid grid = grid_for(home, algorithm);
  Pass pass;
  if (algorithm == Collective::DIRECT) {
    pass = {router.send_to_each(root, grid.members(), 1), 1};
  } else if (realised(algorithm) == Collective::MULTI_AXIS || algorithm == Collective::MULTI_LEVEL ||
             algorithm == Collective::RECURSIVE_HALVING || algorithm == Collective::SPANNING_TREES) {
    pass = {router.send_to_each(root, grid.members(), 1.0 / grid.size()), 1};
    pass += shard_pass(home, Flow::kGather, algorithm, router);
  } else if (algorithm == Collective::TREE) {
    pass = tree_broadcast_pass(grid, root, router);
  } else {
    pass = broadcast_pass(grid, root, algorithm == Collective::LOW_LATENCY, router);
  }
  std::vector<Phase> phases;
  if (grid.size() > 1) phases.push_back(take_phase(router, pass.latency, pass.rounds, kAccessesToMove));
  if (domains() == 1) return phases;

  double latency = 0;
  for (int hop = 1; hop < domains(); ++hop) {
    const Grid& from = domains_[(home + hop - 1) % domains()];
    const Grid& to = domains_[(home + hop) % domains()];
    for (int i = 0; i < from.size(); ++i) latency = router.send(from.members()[i], to.members()[i], 1.0 / grid.size());
  }
  phases.push_back(take_phase(router, latency * (domains() - 1), domains() - 1, kAccessesToMove / grid.size()));
  if (grid.size() > 1) phases.push_back(within_domains(Flow::kGather, algorithm, router, home));
  return phases;
}

Phase permute_phase(std::span<const std::pair<DeviceId, DeviceId>> pairs, Router& router) {
  double latency = 0;
  for (const auto& [from, to] : pairs) latency = std::max(latency, router.send(from, to, 1));
  return take_phase(router, latency, 1, kAccessesToMove);
}

}  // namespace podsim
