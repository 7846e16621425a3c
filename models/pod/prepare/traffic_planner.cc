#include "models/pod/prepare/traffic_planner.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/hash.h"

namespace podsim {
namespace {

// A plan must be faster by more than rounding to replace an earlier one.
constexpr double kTie = 1 - 1e-9;

// `auto` leaves the stack's own choice only for a gain of more than this. It then need not route the other algorithms
// of a large torus to learn that they save a few hops.
constexpr double kWorthLeavingTheStack = 1 - 0.005;

// Where the TensorCore runs a gather or a scatter, it also copies the whole array once, from HBM to HBM.
double copy_seconds_per_byte(const Pod& pod, Collective::Kind kind) {
  if (pod.xla.is_offloaded(kind) || !pod.device.calibration().collective_copy()) return 0;
  const bool is_one_pass = kind == Collective::ALL_GATHER || kind == Collective::REDUCE_SCATTER;
  const double copies = kind == Collective::ALL_REDUCE ? 2 : is_one_pass ? 1 : 0;
  return 2 * copies / (pod.device.hbm_bandwidth() * pod.device.calibration().hbm_efficiency());
}

}  // namespace

TrafficPlanner::TrafficPlanner(const Pod& pod, Routing routing, int slices, const Communicators& communicators,
                               std::set<std::string>& algorithm_names)
    : pod_(pod),
      routing_(routing),
      slices_(slices),
      communicators_(communicators),
      algorithm_names_(algorithm_names),
      as_built_(pod, routing, slices, std::nullopt) {}

TrafficPlanId TrafficPlanner::new_plan(double launch) {
  TrafficPlan plan{.launch = launch};
  plan.places.resize(pod_.faults.route_sets(routing_));
  setting_of_.push_back(setting_);
  return plans_.add(std::move(plan));
}

// An entry of one phase, which `make` returns for a router.
template <typename MakePhase>
void TrafficPlanner::add_entry(TrafficPlanId id, CommunicatorId communicator, const std::string& algorithm,
                               MakePhase make) {
  TrafficPlan& plan = plans_[id];
  const auto first = static_cast<int>(plan.places.front().size());
  plan.entries.push_back({communicator, first, 1, &*algorithm_names_.insert(algorithm).first});
  for (RouteSetId routes; routes < plan.places.end_id(); ++routes)
    plan.add(routes, make(setting_->circuits.router(routes)));
}

const std::vector<CollectiveGroup>& TrafficPlanner::groups_of(ParticipantMapId map) {
  const auto [known, is_new] = setting_->groups.try_emplace(map);
  if (!is_new) return known->second;
  const GroupList& list = communicators_.groups(map).list;
  for (std::vector<DeviceId> members : list.groups) {
    for (DeviceId& member : members) member = setting_->circuits.device(member);
    known->second.emplace_back(fabric(), pod_.stack, std::move(members), list.unbuilt_members, list.groups.size() > 1);
  }
  return known->second;
}

const CollectiveGroup& TrafficPlanner::largest_group(ParticipantMapId map) {
  return *std::ranges::max_element(groups_of(map), {}, &CollectiveGroup::size);
}

std::optional<std::string> TrafficPlanner::obstacle(const CollectiveKey& key) {
  const auto [map, kind, algorithm] = key;
  for (const CollectiveGroup& group : groups_of(map)) {
    if (auto reason = group.obstacle(kind, algorithm)) return reason;
  }
  return std::nullopt;
}

TrafficPlanId TrafficPlanner::plan_of(const CollectiveKey& key) {
  const auto [known, is_new] = setting_->collectives.try_emplace(key);
  if (!is_new) return known->second;
  const bool is_permute = std::get<Collective::Kind>(key) == Collective::PERMUTE;
  known->second = new_plan(is_permute ? pod_.message_launch() : pod_.device.calibration().collective_launch());
  plans_[known->second].copy_seconds_per_byte = copy_seconds_per_byte(pod_, std::get<Collective::Kind>(key));
  route_collective(key, known->second, RouteSetId(0));
  return known->second;
}

// A group has as many phases whichever links are dead.
void TrafficPlanner::route_collective(const CollectiveKey& key, TrafficPlanId id, RouteSetId routes) {
  const auto [map, kind, algorithm] = key;
  const std::vector<CollectiveGroup>& groups = groups_of(map);
  TrafficPlan& plan = plans_[id];
  for (std::size_t i = 0; i < groups.size(); ++i) {
    const auto first = static_cast<int>(plan.places[routes].size());
    for (Phase& phase : groups[i].phases(kind, algorithm, setting_->circuits.router(routes)))
      plan.add(routes, std::move(phase));
    if (routes > 0) continue;
    plan.entries.push_back({communicators_.groups(map).communicators[i], first,
                            static_cast<int>(plan.places[routes].size()) - first,
                            &*algorithm_names_.insert(groups[i].algorithm_name(algorithm)).first});
  }
}

const PlanEstimate& TrafficPlanner::estimate(TrafficPlanId id, bool sees_faults) {
  const auto [known, is_new] = estimates_.try_emplace({id, sees_faults});
  if (is_new) known->second = estimate_plan(pod_, setting_of_[id]->circuits, plans_[id], sees_faults);
  return known->second;
}

TrafficPlanId TrafficPlanner::use(TrafficPlanId id, ParticipantMapId map, std::int64_t size, bool is_fence) {
  const GroupList& list = communicators_.groups(map).list;
  const bool is_everyone = std::ssize(list.groups.front()) + list.unbuilt_members == pod_.fabric.devices();
  plans_[id].used = true;
  plans_[id].largest_size = std::max(plans_[id].largest_size, size);
  plans_[id].runs_alone = plans_[id].runs_alone && is_fence && is_everyone;
  return id;
}

TrafficPlanner::Alternatives& TrafficPlanner::alternatives(ParticipantMapId map, Collective::Kind kind) {
  const auto [known, is_new] = setting_->alternatives.try_emplace({map, kind});
  Alternatives& all = known->second;
  if (!is_new) return all;
  const CollectiveGroup& group = largest_group(map);
  for (const Collective::Algorithm algorithm : group.candidates(kind)) all.of_stack.push_back({algorithm});
  for (const Collective::Algorithm algorithm : group.other_algorithms(kind)) all.others.push_back({algorithm});
  return all;
}

LeastCost TrafficPlanner::least_cost_of(const CollectiveKey& key) {
  const auto [map, kind, algorithm] = key;
  const bool takes_all =
      std::ssize(communicators_.maps()[map].participants) == std::int64_t{slices_} * fabric().devices_per_slice();
  return largest_group(map).least_cost_of(kind, algorithm, takes_all);
}

TrafficPlanId TrafficPlanner::choose(ParticipantMapId map, const Collective& collective) {
  const bool is_fastest = collective.algorithm() == Collective::FASTEST;
  const bool tries_all = is_fastest || pod_.device.ideal() || fabric().style() == Fabric::Style::kGraph;
  const bool sees_faults = tries_all && routing_ != ADAPTIVE && !pod_.faults.links().empty();
  const auto seconds = [&](TrafficPlanId id) { return estimate(id, sees_faults).seconds(collective.size()); };
  const auto least_seconds = [&](Alternative& one) {
    if (!one.least) one.least = least_cost_of({map, collective.kind(), one.algorithm});
    return one.least->seconds(collective.size());
  };

  Alternatives& all = alternatives(map, collective.kind());
  TrafficPlanId best = plan_of({map, collective.kind(), all.of_stack.front().algorithm});
  for (Alternative& other : std::span(all.of_stack).subspan(1)) {
    if (least_seconds(other) >= seconds(best)) continue;
    const TrafficPlanId next = plan_of({map, collective.kind(), other.algorithm});
    if (seconds(next) < seconds(best) * kTie) best = next;
  }
  if (!tries_all) return best;

  double to_beat = seconds(best) * (is_fastest ? kTie : kWorthLeavingTheStack);
  const double over_dcn = estimate(best, sees_faults).dcn_seconds_per_byte;  // All algorithms send the same there.
  for (Alternative& other : all.others) {
    if (least_seconds(other) + over_dcn * static_cast<double>(collective.size()) >= to_beat) continue;
    const CollectiveKey key{map, collective.kind(), other.algorithm};
    if (!other.can_run) other.can_run = !obstacle(key);
    if (!*other.can_run || seconds(plan_of(key)) >= to_beat) continue;
    best = plan_of(key);
    to_beat = seconds(best) * kTie;
  }
  return best;
}

TrafficPlanId TrafficPlanner::collective(ParticipantMapId map, const Collective& collective, bool is_fence) {
  if (collective.algorithm() == Collective::AUTO || collective.algorithm() == Collective::FASTEST)
    return use(choose(map, collective), map, collective.size(), is_fence);
  const CollectiveKey key{map, collective.kind(), collective.algorithm()};
  if (const auto reason = obstacle(key))
    throw InputError("algorithm", *reason, "leave `algorithm` out, or give `fastest` to try all that can run");
  return use(plan_of(key), map, collective.size(), is_fence);
}

TrafficPlanId TrafficPlanner::permute(ParticipantMapId map, std::vector<std::pair<DeviceId, DeviceId>> pairs,
                                      std::int64_t size, bool is_fence) {
  std::uint64_t fingerprint = map;
  for (auto& [from, to] : pairs) {
    from = setting_->circuits.device(from);
    to = setting_->circuits.device(to);
    fingerprint += mix(mix(0, from), to);
  }
  const auto [known, is_new] = setting_->permutes.try_emplace(fingerprint);
  if (is_new) {
    known->second = new_plan(pod_.message_launch());
    add_entry(known->second, communicators_.groups(map).communicators.front(), "direct",
              [&](Router& router) { return permute_phase(pairs, router); });
  }
  return use(known->second, map, size, is_fence);
}

TrafficPlanId TrafficPlanner::point_to_point(ParticipantMapId map, std::int64_t size) {
  if (!setting_->point_to_point) setting_->point_to_point = new_plan(pod_.message_launch());
  const TrafficPlanId id = *setting_->point_to_point;
  plans_[id].used = true;
  plans_[id].runs_alone = false;
  plans_[id].is_one_op = false;
  plans_[id].largest_size = std::max(plans_[id].largest_size, size);
  setting_->is_routed.resize(communicators_.all().size());
  for (const auto& [device, communicator] : communicators_.maps()[map].participants) {
    if (setting_->is_routed[communicator]) continue;
    setting_->is_routed[communicator] = true;
    const DeviceId from = setting_->circuits.device(communicators_.all()[communicator].members[0]);
    const DeviceId to = setting_->circuits.device(communicators_.all()[communicator].members[1]);
    add_entry(id, communicator, "direct",
              [&](Router& router) { return take_phase(router, router.send(from, to, 1), 0, 1); });
  }
  return id;
}

TrafficPlanId TrafficPlanner::host_copy(ParticipantMapId map, Way way) {
  const auto [known, is_new] = host_copies_.try_emplace({map, way});
  if (is_new) {
    known->second = new_plan(pod_.device.calibration().op_launch());
    for (const ParticipantMap::Participant& one : communicators_.maps()[map].participants) {
      const ChipId chip = fabric().chip_of(setting_->circuits.device(one.device));
      add_entry(known->second, one.communicator, "direct",
                [&](Router& router) { return take_phase(router, router.copy_with_host(chip, way, 1), 0, 1); });
    }
  }
  return use(known->second, map, 0, false);
}

TrafficPlanId TrafficPlanner::reconfigure(ParticipantMapId map, const Reconfigure& change) {
  if (!pod_.fabric.is_optical()) {
    throw InputError("", "this slice has no optical switches to reconfigure",
                     "only slices of whole cubes do, such as v5p-256");
  }
  const Shape shape =
      change.has_shape() ? within("shape", [&] { return Shape::parse(change.shape()); }) : pod_.fabric.shape();
  setting_ = &as_built_;
  if (shape != pod_.fabric.shape() || change.twisted() != pod_.fabric.twisted()) {
    Layout layout = pod_.layout;
    layout.set_shape(shape.text());
    layout.set_twisted(change.twisted());
    setting_ = &rewired_.try_emplace({shape.text(), change.twisted()}, pod_, routing_, slices_, layout).first->second;
  }
  if (!reconfiguration_) {
    reconfiguration_ = new_plan(pod_.fabric.spec().reconfiguration_time());
    add_entry(*reconfiguration_, communicators_.groups(map).communicators.front(), "none",
              [](Router& /*router*/) { return Phase(); });
  }
  return use(*reconfiguration_, map, 0, true);
}

// A router is as large as the fabric, so each serves all plans and is then dropped.
void TrafficPlanner::route_round_dead_links(Setting& setting) {
  setting_ = &setting;
  for (RouteSetId routes(1); routes < pod_.faults.route_sets(routing_); ++routes) {
    for (const auto& [key, id] : setting.collectives) {
      if (plans_[id].used) route_collective(key, id, routes);
    }
    setting.circuits.drop_routers();
  }
}

void TrafficPlanner::finish(Notices& notices) {
  route_round_dead_links(as_built_);
  for (auto& [name, setting] : rewired_) route_round_dead_links(setting);
  for (TrafficPlanId id; id < plans_.end_id(); ++id) {
    TrafficPlan& plan = plans_[id];
    if (!plan.used) {
      plan = {};
      continue;
    }
    const Circuits& circuits = setting_of_[id]->circuits;
    if (routing_ == ADAPTIVE) adapt_routes(pod_, circuits, plan, notices);
    for (Phase& phase : plan.phases) circuits.renumber_as_built(phase);
  }
}

}  // namespace podsim
