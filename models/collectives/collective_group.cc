#include "models/collectives/collective_group.h"

#include <algorithm>

#include "engine/base/errors.h"
#include "engine/base/text.h"

namespace podsim {
namespace {

// A ring through more chips than this only adds rounds to what their axes do together.
constexpr int kLargestEmbeddedRing = 64;

// Each byte that a member sends is read from HBM, and each that it receives is written; a reduction also reads its own.
constexpr double kAccessesToMove = 2;
constexpr double kAccessesToReduce = 3;

bool is_small_mesh(const Grid& grid) {
  const auto is_line = [](const Dimension& one) { return one.kind == Dimension::Kind::kAxis && !one.closed; };
  const auto dimensions = grid.chip_dimensions();
  return std::all_of(dimensions.begin(), dimensions.end(), is_line) && grid.size() <= kLargestEmbeddedRing;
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
                                 int slice_copies, bool interleaved)
    : fabric_(fabric), members_(std::move(members)), slice_copies_(slice_copies), interleaved_(interleaved) {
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

Collective::Algorithm CollectiveGroup::realised(Collective::Algorithm algorithm) const {
  const auto dimensions = domains_.front().chip_dimensions();
  if (algorithm != Collective::RING && algorithm != Collective::MULTI_AXIS) return algorithm;
  if (dimensions.size() > 1) return algorithm == Collective::RING ? Collective::EMBEDDED_RING : algorithm;
  if (dimensions.empty()) return Collective::RING;
  if (dimensions.front().kind == Dimension::Kind::kRouted) return Collective::EMBEDDED_RING;
  return dimensions.front().closed ? Collective::RING : Collective::LINE;
}

std::string CollectiveGroup::algorithm_name(Collective::Algorithm algorithm) const {
  if (size() == 1) return "none";
  const std::string name = lower_case(Collective::Algorithm_Name(realised(algorithm)));
  return domains() > 1 && domains_.front().size() > 1 ? "hierarchical_" + name : name;
}

Grid CollectiveGroup::grid_for(const Grid& natural, Collective::Algorithm algorithm) const {
  const auto dimensions = natural.chip_dimensions();
  const bool is_on_axes = !dimensions.empty() && dimensions.front().kind == Dimension::Kind::kAxis;
  const bool relays_round_all = algorithm == Collective::RELAY && is_one_ring_ && dimensions.size() > 1;
  if ((realised(algorithm) == Collective::EMBEDDED_RING || relays_round_all) && is_on_axes)
    return Grid::single_ring(fabric_, natural.members());
  Grid grid = natural;
  if (algorithm == Collective::LINE) grid.open_rings();
  return grid;
}

std::vector<Phase> CollectiveGroup::phases(Collective::Kind kind, Collective::Algorithm algorithm,
                                           Router& router) const {
  if (size() == 1) return {};
  if (kind == Collective::ALL_TO_ALL) return {all_to_all(router)};
  if (kind == Collective::BROADCAST && algorithm != Collective::RELAY) return broadcast(algorithm, router);
  if (kind == Collective::PERMUTE) {
    std::vector<std::pair<DeviceId, DeviceId>> pairs;
    pairs.reserve(size());
    for (int i = 0; i < size(); ++i) pairs.emplace_back(members_[i], members_[(i + 1) % size()]);
    return {permute_phase(pairs, router)};
  }
  if (algorithm == Collective::RELAY && (kind != Collective::ALL_REDUCE || domains() > 1))
    throw InputError("algorithm", "only an all-reduce within one slice can be relayed", "leave `algorithm` out");
  const bool sends_whole_arrays = algorithm == Collective::LOW_LATENCY || algorithm == Collective::RELAY;
  if (kind == Collective::ALL_REDUCE && sends_whole_arrays && domains() == 1)
    return {whole_array_all_reduce(algorithm, router)};
  const bool has_inner = domains_.front().size() > 1;
  const bool is_straight = algorithm == Collective::LOW_LATENCY || algorithm == Collective::DIRECT;
  std::vector<Phase> phases;
  if (has_inner && kind != Collective::ALL_GATHER) phases.push_back(within_domains(Flow::kScatter, algorithm, router));
  if (domains() > 1) phases.push_back(between_domains(kind == Collective::ALL_REDUCE ? 2 : 1, is_straight, router));
  if (has_inner && kind != Collective::REDUCE_SCATTER)
    phases.push_back(within_domains(Flow::kGather, algorithm, router));
  return phases;
}

// The links carry the same either way, but each half of the array visits every chip.
Pass CollectiveGroup::round_one_ring(Pass pass, const Grid& grid) const {
  if (!is_one_ring_) return pass;
  int chips = 1;
  for (const Dimension& dimension : grid.chip_dimensions()) chips *= dimension.size;
  const int rounds = chips - 1 + (grid.size() > chips ? 1 : 0);
  return {std::max(pass.latency, (chips - 1) * fabric_.spec().ici_latency()), std::max(pass.rounds, rounds)};
}

Phase CollectiveGroup::whole_array_all_reduce(Collective::Algorithm algorithm, Router& router) const {
  const Grid grid = grid_for(domains_.front(), algorithm);
  const Pass pass = algorithm == Collective::RELAY ? round_one_ring(relay_pass(grid, router), grid)
                                                   : straight_pass(grid, true, router);
  double arrays = 0;
  for (const Dimension& dimension : grid.dimensions()) arrays += dimension.size - 1;
  return take_phase(router, pass.latency, pass.rounds, kAccessesToReduce * arrays);
}

Phase CollectiveGroup::within_domains(Flow flow, Collective::Algorithm algorithm, Router& router, int skipped) const {
  Pass slowest;
  for (int domain = 0; domain < std::ssize(domains_); ++domain) {
    if (domain == skipped) continue;
    const Grid grid = grid_for(domains_[domain], algorithm);
    const Pass pass =
        algorithm == Collective::DIRECT        ? Pass{router.send_between_all(grid.members(), 1.0 / grid.size()), 1}
        : algorithm == Collective::LOW_LATENCY ? straight_pass(grid, false, router)
                                               : round_one_ring(neighbour_pass(grid, flow, interleaved_, router), grid);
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

// Every member sends and receives alike, and the network's core is not a bottleneck, so all that matters of a message's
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
        slice_of(here) != slice_of(next) || (slice_copies_ > 1 && domain + 1 == domains_.size());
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
  const Grid grid = grid_for(domains_[home], algorithm);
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
