#pragma once

#include <map>
#include <optional>
#include <vector>

#include "models/collectives/phase.h"
#include "models/pod/pod.h"
#include "topology/graph/rewiring.h"

namespace podsim {

// A pod's fabric under one setting of its optical switches, with the pod's faults on it. Its ids are those of its own
// fabric, which differ from the pod's where it has another shape.
class Circuits {
 public:
  // As built, or else rewired to a layout whose fields errors name. Only the first `slices` slices are routed.
  Circuits(const Pod& pod, Routing routing, int slices, const std::optional<Layout>& rewired = std::nullopt);
  Circuits(const Circuits&) = delete;
  Circuits& operator=(const Circuits&) = delete;

  const Fabric& fabric() const { return rewiring_ ? rewiring_->fabric() : pod_.fabric; }
  DeviceId device(DeviceId as_built) const { return rewiring_ ? rewiring_->rewired(as_built) : as_built; }
  int links() const { return slices_ * fabric().links_per_slice(); }
  Router& router(RouteSetId routes);
  void drop_routers() { routers_.clear(); }

  // For adaptive routing: it takes each ICI link that is slow at the time to be dead.
  Router& router_round_slow_links(RouteSetId routes);

  // The share of its nominal rate that faults leave a link, and the rate that they leave each.
  double factor(LinkId link, Duration time) const;
  std::vector<double> rates(Duration time) const;

  void renumber_as_built(Phase& phase) const;

 private:
  std::vector<LinkId> with_partners(std::span<const LinkId> ports) const;

  const Pod& pod_;
  Routing routing_;
  int slices_;
  std::optional<Rewiring> rewiring_;
  std::map<DeadLinkSetId, Router> routers_;
  std::map<RouteSetId, Router> wary_routers_;
};

}  // namespace podsim
