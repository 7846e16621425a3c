#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "engine/base/notices.h"
#include "models/collectives/collective_group.h"
#include "models/pod/prepare/traffic_plan.h"

namespace podsim {

// Chooses algorithms and routes for a program's communication. Ops that differ only in size share a plan.
class TrafficPlanner {
 public:
  // Only the first `slices` slices are built; the others behave like them. Entries point into `algorithm_names`.
  TrafficPlanner(const Pod& pod, Routing routing, int slices, const Communicators& communicators,
                 std::set<std::string>& algorithm_names);

  // Each plans on the circuits that the last reconfigure has set.
  TrafficPlanId collective(ParticipantMapId map, const Collective& collective, bool is_fence);
  TrafficPlanId permute(ParticipantMapId map, std::vector<std::pair<DeviceId, DeviceId>> pairs, std::int64_t size,
                        bool is_fence);
  TrafficPlanId point_to_point(ParticipantMapId map, std::int64_t size);
  TrafficPlanId host_copy(ParticipantMapId map, Way way);
  TrafficPlanId reconfigure(ParticipantMapId map, const Reconfigure& change);

  // With all its groups at once, nothing else under way, and no slow links.
  double seconds_alone(TrafficPlanId id, std::int64_t bytes) { return estimate(id, false).seconds(bytes); }

  const Fabric& fabric() const { return setting_->circuits.fabric(); }

  const std::optional<Layout>& rewired() const { return setting_->rewired; }

  // Completes the plans that are used. Only then are their links those of the pod, in every set of routes.
  void finish(Notices& notices);
  const IdVector<TrafficPlanId, TrafficPlan>& plans() const { return plans_; }

 private:
  using CollectiveKey = std::tuple<ParticipantMapId, Collective::Kind, Collective::Algorithm>;

  // An algorithm that is routed only if its bound lets it win. The rest is worked out when it is first needed.
  struct Alternative {
    Collective::Algorithm algorithm;
    std::optional<LeastCost> least;
    std::optional<bool> can_run;
  };
  struct Alternatives {
    std::vector<Alternative> of_stack;  // The preferred first.
    std::vector<Alternative> others;
  };

  // One setting of the optical switches, and what has been planned on it.
  struct Setting {
    Setting(const Pod& pod, Routing routing, int slices, const std::optional<Layout>& rewired)
        : rewired(rewired), circuits(pod, routing, slices, rewired) {}

    std::optional<Layout> rewired;
    Circuits circuits;
    std::map<ParticipantMapId, std::vector<CollectiveGroup>> groups;
    std::map<CollectiveKey, TrafficPlanId> collectives;  // Until finish(), they have only the first set of routes.
    std::map<std::pair<ParticipantMapId, Collective::Kind>, Alternatives> alternatives;
    std::map<std::uint64_t, TrafficPlanId> permutes;  // By a fingerprint of the pairs.
    std::optional<TrafficPlanId> point_to_point;
    std::vector<bool> is_routed;  // By communicator.
  };

  TrafficPlanId new_plan(double launch);
  template <typename MakePhase>
  void add_entry(TrafficPlanId id, CommunicatorId communicator, const std::string& algorithm, MakePhase make);
  const std::vector<CollectiveGroup>& groups_of(ParticipantMapId map);
  const CollectiveGroup& largest_group(ParticipantMapId map);
  std::optional<std::string> obstacle(const CollectiveKey& key);
  TrafficPlanId plan_of(const CollectiveKey& key);
  void route_collective(const CollectiveKey& key, TrafficPlanId id, RouteSetId routes);
  void route_round_dead_links(Setting& setting);
  Alternatives& alternatives(ParticipantMapId map, Collective::Kind kind);
  LeastCost least_cost_of(const CollectiveKey& key);
  TrafficPlanId choose(ParticipantMapId map, const Collective& collective);
  const PlanEstimate& estimate(TrafficPlanId id, bool sees_faults);
  TrafficPlanId use(TrafficPlanId id, ParticipantMapId map, std::int64_t size, bool is_fence);

  const Pod& pod_;
  Routing routing_;
  int slices_;
  const Communicators& communicators_;
  std::set<std::string>& algorithm_names_;
  Setting as_built_;
  std::map<std::pair<std::string, bool>, Setting> rewired_;  // By shape and twist.
  Setting* setting_ = &as_built_;
  IdVector<TrafficPlanId, TrafficPlan> plans_;
  IdVector<TrafficPlanId, Setting*> setting_of_;
  std::map<std::pair<TrafficPlanId, bool>, PlanEstimate> estimates_;
  std::map<std::pair<ParticipantMapId, Way>, TrafficPlanId> host_copies_;
  std::optional<TrafficPlanId> reconfiguration_;
};

}  // namespace podsim
