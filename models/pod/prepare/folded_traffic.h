#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/sim/time.h"
#include "models/pod/folding.h"
#include "models/pod/prepare/traffic_planner.h"
#include "models/pod/result/time_category.h"

namespace podsim {

// One phase of a communication as the engine runs it, for a whole class of communicators at once. The work is that of
// one communicator. The load on a resource is what all of the class put on the link or device that it represents.
//
// Its bytes cross the links and go through the members' HBM as two activities, and it ends when both have. The second
// takes only what kernels leave of HBM, at any time within the phase. If the two were tied, faster links would crowd
// the same bytes into a burst that stalls compute, and better hardware could be slower.
struct FoldedPhase {
  struct Part {
    double seconds_per_byte = 0;
    std::vector<Demand> demands;
  };

  Duration latency{};
  Part on_links;
  Part in_hbm;
  TimeCategory category = TimeCategory::kIci;  // By the kind of link that limits it.
  std::optional<Cut> cut;
};

// What a device waits for while a phase runs, by the kind of link that limits it.
TimeCategory category_of(const Phase& phase, const Link* busiest);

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
                const Classes& communicator_classes, const Folding& folding);

  const PhaseList& phase_list(TrafficPlanId plan, CommunicatorClassId communicator) const;
  const IdVector<FoldedPhaseId, FoldedPhase>& phases() const { return phases_; }

 private:
  IdVector<TrafficPlanId, std::vector<PhaseList>> lists_;  // In the order of their communicators.
  IdVector<FoldedPhaseId, FoldedPhase> phases_;
};

}  // namespace podsim
