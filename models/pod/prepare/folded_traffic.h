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
    FoldedPhaseId first;
    int count;
    const std::string* algorithm;

    FoldedPhaseId at(int index, RouteSetId routes) const { return FoldedPhaseId(first + routes * count + index); }
  };

  FoldedTraffic() = default;
  FoldedTraffic(const Pod& pod, const Communicators& communicators, const TrafficPlanner& planner,
                const Classes& communicator_classes, const Classes& program_classes, const Folding& folding);

  const PhaseList& phase_list(TrafficPlanId plan, CommunicatorClassId communicator) const;
  const IdVector<FoldedPhaseId, FoldedPhase>& phases() const { return phases_; }

 private:
  IdVector<TrafficPlanId, std::vector<PhaseList>> lists_;  // In the order of their communicators.
  IdVector<FoldedPhaseId, FoldedPhase> phases_;
};

}  // namespace podsim
