#pragma once

#include <vector>

#include "models/pod/prepare/circuits.h"
#include "models/pod/prepare/folded_plan.h"

namespace podsim {

// Routes flows one at a time as they start, for a plan in which nothing is folded.
//
// Adaptive routing is UGAL with a view of the whole slice. Where the shortest paths are slow or in use, it also tries
// the paths that avoid slow links, and a detour through each neighbour of the sender and through one far chip. It takes
// the one on which the flow would end first if it shared each link equally with the flows that are there now.
class FlowRouter {
 public:
  FlowRouter(const FoldedPlan& plan, const std::optional<Layout>& rewired);

  // Fills in `route`, whose vectors keep their memory. It counts as in use until it is released.
  void route(DeviceId from, DeviceId to, std::int64_t bytes, RouteSetId routes, FoldedPhase& route);
  void release(const FoldedPhase& route) { claim(route, -1); }

 private:
  Phase adapt(Phase shortest, DeviceId from, DeviceId to, double bytes, RouteSetId routes);
  Phase finished(Router& router, double latency) const;
  double seconds_on(const Phase& phase, double bytes, Duration time) const;
  void claim(const FoldedPhase& route, double sign);

  const FoldedPlan& plan_;
  Circuits circuits_;
  PhaseFolder folder_;
  IdVector<ResourceId, double> claims_;  // The loads of the flows under way. Empty unless routing is adaptive.
  Random draws_;
};

}  // namespace podsim
