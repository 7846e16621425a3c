#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "models/collectives/collective_group.h"
#include "models/pod/pod.h"
#include "models/pod/prepare/communicators.h"

namespace podsim {

// What one kind of communication puts on which links, for each byte of its size and each communicator that runs it.
struct TrafficPlan {
  struct Entry {
    CommunicatorId communicator;
    int first_phase;
    int phase_count;
    const std::string* algorithm;
  };

  std::vector<Entry> entries;
  IdVector<DeadLinkSetId, std::vector<Phase>> phases;
  double launch = 0;
  bool used = false;
  bool runs_alone = true;  // Every op of it is a fence on all devices.
};

// What a phase waits before its bytes move. A member's messages are issued while the first are on their way.
double phase_latency(const Pod& pod, const Phase& phase);

// Chooses algorithms and routes for a program's communication. Ops that differ only in size share a plan.
class TrafficPlanner {
 public:
  // Only the first `slices` slices are built; the others behave like them. Entries point into `algorithm_names`.
  TrafficPlanner(const Pod& pod, Routing routing, int slices, const Communicators& communicators,
                 std::set<std::string>& algorithm_names);

  // Each plans on the circuits that the last reconfigure has set.
  TrafficPlanId collective(ParticipantMapId map, const Collective& collective, bool is_fence);
  TrafficPlanId permute(ParticipantMapId map, const std::vector<std::pair<DeviceId, DeviceId>>& pairs, bool is_fence);
  TrafficPlanId point_to_point(ParticipantMapId map);
  TrafficPlanId host_copy(ParticipantMapId map, Way way);
  TrafficPlanId reconfigure(ParticipantMapId map, bool twisted);

  // With all its groups at once, nothing else under way, and no faults.
  double seconds_alone(TrafficPlanId id, std::int64_t bytes);

  bool twisted() const { return circuits_->fabric->twisted(); }
  const IdVector<TrafficPlanId, TrafficPlan>& plans() const { return plans_; }

 private:
  // A plan, and how long it would take with all its groups at once and nothing else under way.
  struct Candidate {
    TrafficPlanId plan;
    double seconds = 0;
    double seconds_per_byte = 0;
  };
  // One setting of the optical switches, and what has been planned on it.
  struct Circuits {
    const Fabric* fabric;
    IdVector<DeadLinkSetId, std::unique_ptr<Router>> routers;
    std::map<ParticipantMapId, std::vector<CollectiveGroup>> groups;
    std::map<std::tuple<ParticipantMapId, Collective::Kind, Collective::Algorithm>, Candidate> candidates;
    std::map<std::uint64_t, TrafficPlanId> permutes;  // By a fingerprint of the pairs.
    std::optional<TrafficPlanId> point_to_point;
    std::vector<bool> is_routed;  // By communicator.
  };

  Circuits circuits_for(const Fabric& fabric) const;
  double permute_launch() const;
  TrafficPlanId new_plan(double launch);
  template <typename AppendPhases>
  void add_entry(TrafficPlanId id, CommunicatorId communicator, const std::string& algorithm, AppendPhases append);
  const std::vector<CollectiveGroup>& groups_of(ParticipantMapId map);
  const Candidate& candidate(ParticipantMapId map, Collective::Kind kind, Collective::Algorithm algorithm);
  Candidate estimate(TrafficPlanId id) const;
  TrafficPlanId use(TrafficPlanId id, ParticipantMapId map, bool is_fence);

  const Pod& pod_;
  Routing routing_;
  int slices_;
  const Communicators& communicators_;
  std::set<std::string>& algorithm_names_;
  Circuits as_built_;
  std::optional<Fabric> rewired_fabric_;
  std::optional<Circuits> rewired_;
  Circuits* circuits_ = &as_built_;
  IdVector<TrafficPlanId, TrafficPlan> plans_;
  std::map<TrafficPlanId, Candidate> estimates_;
  std::map<Way, TrafficPlanId> host_copies_;
  std::optional<TrafficPlanId> reconfiguration_;
};

}  // namespace podsim
