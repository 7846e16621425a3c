#include "models/pod/prepare/traffic_planner.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/hash.h"
#include "engine/base/text.h"

namespace podsim {

double phase_latency(const Pod& pod, const Phase& phase) {
  const double round = pod.device.calibration().collective_step();
  return std::max(phase.latency + phase.rounds * round, phase.ici_messages * round) +
         phase.dcn_messages * pod.stack.dcn_message_time();
}

TrafficPlanner::TrafficPlanner(const Pod& pod, Routing routing, int slices, const Communicators& communicators,
                               std::set<std::string>& algorithm_names)
    : pod_(pod),
      routing_(routing),
      slices_(slices),
      communicators_(communicators),
      algorithm_names_(algorithm_names),
      as_built_(circuits_for(pod.fabric)) {}

TrafficPlanner::Circuits TrafficPlanner::circuits_for(const Fabric& fabric) const {
  Circuits circuits{&fabric};
  for (const std::vector<LinkId>& dead_ports : pod_.faults.dead_link_sets()) {
    // A dead port is as dead under new circuits, and takes its new partner with it.
    std::vector<LinkId> dead = dead_ports;
    for (const LinkId id : dead_ports) {
      if (fabric.link(id).is_ici())
        dead.push_back(fabric.link_id(id / fabric.links_per_slice(), fabric.link(id).reverse));
    }
    circuits.routers.add(std::make_unique<Router>(fabric, routing_, dead, slices_));
  }
  return circuits;
}

// A collective opens with a barrier among its members, which a permute can do without.
double TrafficPlanner::permute_launch() const {
  const Calibration& calibration = pod_.device.calibration();
  return calibration.has_permute_launch() ? calibration.permute_launch() : calibration.collective_launch();
}

TrafficPlanId TrafficPlanner::new_plan(double launch) {
  TrafficPlan plan{.launch = launch};
  plan.phases.resize(pod_.faults.dead_link_sets().size());
  return plans_.add(std::move(plan));
}

// `append` adds the communicator's phases to a list, given a router. It adds as many whichever links are dead.
template <typename AppendPhases>
void TrafficPlanner::add_entry(TrafficPlanId id, CommunicatorId communicator, const std::string& algorithm,
                               AppendPhases append) {
  TrafficPlan& plan = plans_[id];
  const auto first = static_cast<int>(plan.phases.front().size());
  for (DeadLinkSetId dead; dead < plan.phases.end_id(); ++dead) append(*circuits_->routers[dead], plan.phases[dead]);
  const int count = static_cast<int>(plan.phases.front().size()) - first;
  plan.entries.push_back({communicator, first, count, &*algorithm_names_.insert(algorithm).first});
}

const std::vector<CollectiveGroup>& TrafficPlanner::groups_of(ParticipantMapId map) {
  const auto [known, is_new] = circuits_->groups.try_emplace(map);
  if (is_new) {
    const GroupList& list = communicators_.groups(map).list;
    for (const std::vector<DeviceId>& members : list.groups)
      known->second.emplace_back(*circuits_->fabric, pod_.stack, members, list.slice_copies, list.groups.size() > 1);
  }
  return known->second;
}

const TrafficPlanner::Candidate& TrafficPlanner::candidate(ParticipantMapId map, Collective::Kind kind,
                                                           Collective::Algorithm algorithm) {
  const auto [known, is_new] = circuits_->candidates.try_emplace({map, kind, algorithm});
  if (!is_new) return known->second;
  const TrafficPlanId id =
      new_plan(kind == Collective::PERMUTE ? permute_launch() : pod_.device.calibration().collective_launch());
  const std::vector<CollectiveGroup>& groups = groups_of(map);
  for (std::size_t i = 0; i < groups.size(); ++i) {
    add_entry(id, communicators_.groups(map).communicators[i], groups[i].algorithm_name(algorithm),
              [&](Router& router, std::vector<Phase>& phases) {
                for (Phase& phase : groups[i].phases(kind, algorithm, router)) phases.push_back(std::move(phase));
              });
  }
  return known->second = estimates_[id] = estimate(id);
}

TrafficPlanner::Candidate TrafficPlanner::estimate(TrafficPlanId id) const {
  const Calibration& calibration = pod_.device.calibration();
  const TrafficPlan& plan = plans_[id];
  Candidate candidate{id};
  LoadSum sum(slices_ * pod_.fabric.links_per_slice());
  for (int index = 0;; ++index) {
    std::optional<double> seconds;
    double per_byte = 0;
    for (const TrafficPlan::Entry& entry : plan.entries) {
      if (index >= entry.phase_count) continue;
      const Phase& phase = plan.phases.front()[entry.first_phase + index];
      seconds = std::max(seconds.value_or(0), phase_latency(pod_, phase));
      if (!pod_.device.ideal())
        per_byte = std::max(per_byte, phase.hbm_bytes / pod_.device.hbm_bandwidth() / calibration.hbm_efficiency());
      for (const auto& [link, bytes] : phase.loads) sum.add(link, bytes);
    }
    if (!seconds) return candidate;
    sum.drain([&](LinkId link_id, double bytes) {
      const Link& link = pod_.fabric.link(link_id);
      per_byte = std::max(per_byte, bytes / (link.bandwidth * pod_.efficiency(link)));
    });
    candidate.seconds += *seconds;
    candidate.seconds_per_byte += per_byte;
  }
}

double TrafficPlanner::seconds_alone(TrafficPlanId id, std::int64_t bytes) {
  const auto [known, is_new] = estimates_.try_emplace(id);
  if (is_new) known->second = estimate(id);
  return known->second.seconds + known->second.seconds_per_byte * static_cast<double>(bytes);
}

TrafficPlanId TrafficPlanner::use(TrafficPlanId id, ParticipantMapId map, bool is_fence) {
  const GroupList& list = communicators_.groups(map).list;
  const bool is_everyone = std::ssize(list.groups.front()) * list.slice_copies == pod_.fabric.devices();
  plans_[id].used = true;
  plans_[id].runs_alone = plans_[id].runs_alone && is_fence && is_everyone;
  return id;
}

TrafficPlanId TrafficPlanner::collective(ParticipantMapId map, const Collective& collective, bool is_fence) {
  const std::vector<CollectiveGroup>& groups = groups_of(map);
  const auto is_smaller = [](const CollectiveGroup& a, const CollectiveGroup& b) { return a.size() < b.size(); };
  std::vector<Collective::Algorithm> algorithms =
      std::max_element(groups.begin(), groups.end(), is_smaller)->candidates(collective.kind());
  if (collective.algorithm() != Collective::AUTO) {
    if (algorithms.front() == Collective::DIRECT && collective.algorithm() != Collective::DIRECT) {
      throw InputError("algorithm",
                       fmt::format("{} is always direct", lower_case(Collective::Kind_Name(collective.kind()))),
                       "leave `algorithm` out; options.routing chooses its paths");
    }
    algorithms = {collective.algorithm()};
  }
  const auto seconds = [&](const Candidate& one) {
    return one.seconds + one.seconds_per_byte * static_cast<double>(collective.size());
  };
  const Candidate* best = &candidate(map, collective.kind(), algorithms.front());
  for (const Collective::Algorithm algorithm : algorithms) {
    const Candidate& next = candidate(map, collective.kind(), algorithm);
    if (seconds(next) < seconds(*best) * (1 - 1e-9)) best = &next;
  }
  return use(best->plan, map, is_fence);
}

TrafficPlanId TrafficPlanner::permute(ParticipantMapId map, const std::vector<std::pair<DeviceId, DeviceId>>& pairs,
                                      bool is_fence) {
  std::uint64_t fingerprint = map;
  for (const auto& [from, to] : pairs) fingerprint += mix(mix(0, from), to);
  const auto [known, is_new] = circuits_->permutes.try_emplace(fingerprint);
  if (is_new) {
    known->second = new_plan(permute_launch());
    add_entry(known->second, communicators_.groups(map).communicators.front(), "direct",
              [&](Router& router, std::vector<Phase>& phases) { phases.push_back(permute_phase(pairs, router)); });
  }
  return use(known->second, map, is_fence);
}

TrafficPlanId TrafficPlanner::point_to_point(ParticipantMapId map) {
  if (!circuits_->point_to_point) {
    circuits_->point_to_point = new_plan(permute_launch());
    plans_.back().used = true;
    plans_.back().runs_alone = false;
  }
  const TrafficPlanId id = *circuits_->point_to_point;
  circuits_->is_routed.resize(communicators_.all().size());
  for (const auto& [device, communicator] : communicators_.maps()[map].participants) {
    if (circuits_->is_routed[communicator]) continue;
    circuits_->is_routed[communicator] = true;
    const std::vector<DeviceId>& ends = communicators_.all()[communicator].members;
    add_entry(id, communicator, "direct", [&](Router& router, std::vector<Phase>& phases) {
      phases.push_back(take_phase(router, router.send(ends[0], ends[1], 1), 0, 1));
    });
  }
  return id;
}

TrafficPlanId TrafficPlanner::host_copy(ParticipantMapId map, Way way) {
  const auto [known, is_new] = host_copies_.try_emplace(way);
  if (is_new) {
    known->second = new_plan(pod_.device.calibration().op_launch());
    for (const ParticipantMap::Participant& one : communicators_.maps()[map].participants) {
      add_entry(known->second, one.communicator, "direct", [&](Router& router, std::vector<Phase>& phases) {
        phases.push_back(take_phase(router, router.copy_with_host(pod_.fabric.chip_of(one.device), way, 1), 0, 1));
      });
    }
  }
  return use(known->second, map, false);
}

TrafficPlanId TrafficPlanner::reconfigure(ParticipantMapId map, bool twisted) {
  if (!pod_.fabric.is_optical()) {
    throw InputError("", "this slice has no optical switches to reconfigure",
                     "only slices of whole cubes do, such as v5p-256");
  }
  if (twisted != pod_.fabric.twisted() && !rewired_) {
    Layout layout = pod_.layout;
    layout.set_twisted(twisted);
    rewired_ = circuits_for(rewired_fabric_.emplace(pod_.fabric.spec(), layout));
  }
  circuits_ = twisted == pod_.fabric.twisted() ? &as_built_ : &*rewired_;
  if (!reconfiguration_) {
    reconfiguration_ = new_plan(pod_.fabric.spec().reconfiguration_time());
    add_entry(*reconfiguration_, communicators_.groups(map).communicators.front(), "none",
              [](Router& /*router*/, std::vector<Phase>& phases) { phases.emplace_back(); });
  }
  return use(*reconfiguration_, map, true);
}

}  // namespace podsim
