#pragma once

#include <string>
#include <vector>

#include "models/pod/prepare/phase_folder.h"
#include "models/pod/prepare/traffic_planner.h"

namespace podsim {

// The phases of every traffic plan, on the classes of links and devices.
class FoldedTraffic {
 public:
  // The phases that one class of communicators goes through, one after another.
  struct PhaseList {
    CommunicatorClassId communicator;
    int first;  // In the ids of each set of routes.
    int count;
    const std::string* algorithm;
  };

  FoldedTraffic() = default;
  FoldedTraffic(const Pod& pod, const Communicators& communicators, const TrafficPlanner& planner,
                const Classes& communicator_classes, const Classes& program_classes, const Folding& folding);

  const PhaseList& phase_list(TrafficPlanId plan, CommunicatorClassId communicator) const;
  const IdVector<FoldedPhaseId, FoldedPhase>& phases() const { return phases_; }

  // It stays the same from one set of routes to the next unless the phase changes.
  FoldedPhaseId phase_of(const PhaseList& list, int index, RouteSetId routes) const {
    return ids_[routes][list.first + index];
  }

 private:
  class Builder;

  IdVector<TrafficPlanId, std::vector<PhaseList>> lists_;  // In the order of their communicators.
  IdVector<FoldedPhaseId, FoldedPhase> phases_;
  IdVector<RouteSetId, std::vector<FoldedPhaseId>> ids_;
};

}  // namespace podsim
