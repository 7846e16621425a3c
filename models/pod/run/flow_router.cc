#include "models/pod/run/flow_router.h"

#include <algorithm>
#include <array>

namespace podsim {

FlowRouter::FlowRouter(const FoldedPlan& plan, const std::optional<Layout>& rewired)
    : plan_(plan),
      circuits_(plan.pod, plan.options.routing(), plan.pod.fabric.slices(), rewired),
      folder_(plan.pod, plan.folding),
      claims_(plan.options.routing() == ADAPTIVE ? plan.folding.resources() : 0),
      draws_(plan.options.seed()) {}

Phase FlowRouter::finished(Router& router, double latency) const {
  Phase phase = take_phase(router, latency, 0, 1);
  circuits_.renumber_as_built(phase);
  return phase;
}

void FlowRouter::route(DeviceId from, DeviceId to, std::int64_t bytes, RouteSetId routes, FoldedPhase& route) {
  const Pod& pod = plan_.pod;
  Router& router = circuits_.router(routes);
  Phase phase = finished(router, router.send(circuits_.device(from), circuits_.device(to), 1));
  if (!claims_.empty() && pod.fabric.is_routed() && !phase.cut && phase.dcn_messages == 0)
    phase = adapt(std::move(phase), circuits_.device(from), circuits_.device(to), static_cast<double>(bytes), routes);
  const std::array ends = {from, to};
  folder_.fold(std::array{PhaseFolder::Use{phase, ends}}, pod.message_launch(), route);
  claim(route, 1);
}

void FlowRouter::claim(const FoldedPhase& route, double sign) {
  if (claims_.empty()) return;
  for (const auto& [resource, load] : route.on_links.demands) claims_[resource] += sign * load;
}

double FlowRouter::seconds_on(const Phase& phase, double bytes, Duration time) const {
  if (phase.cut) return HUGE_VAL;
  const Pod& pod = plan_.pod;
  const double alone = busiest_link(pod.fabric, phase).seconds_per_byte;
  double slowest = 0;
  for (const auto& [id, share] : phase.loads) {
    const Link& link = pod.fabric.link(id);
    const double others = alone * claims_[plan_.folding.resource(LinkClassId(int{id}))];
    slowest = std::max(slowest,
                       (share / link.bandwidth + others) / (pod.efficiency(link) * pod.faults.link_factor(id, time)));
  }
  return phase.latency + bytes * slowest;
}

Phase FlowRouter::adapt(Phase shortest, DeviceId from, DeviceId to, double bytes, RouteSetId routes) {
  // A detour takes links from others, so it must gain as much as it adds to the bytes on links.
  const auto hops = [](const Phase& phase) {
    double sum = 0;
    for (const LinkLoad& load : phase.loads) sum += load.bytes;
    return sum;
  };
  const Pod& pod = plan_.pod;
  const Duration time = pod.faults.changes()[routes].time;
  const BusiestLink busiest = busiest_link(pod.fabric, shortest);
  if (busiest.link == nullptr || !busiest.link->is_ici()) return shortest;
  const double least_hops = hops(shortest);
  double least = seconds_on(shortest, bytes, time);
  if (least <= (1 + 1e-9) * (shortest.latency + bytes * busiest.seconds_per_byte / pod.efficiency(*busiest.link)))
    return shortest;

  Phase best = std::move(shortest);
  const auto consider = [&](Phase other, bool pays_for_hops) {
    const double seconds =
        seconds_on(other, bytes, time) * (pays_for_hops ? std::max(1.0, hops(other) / least_hops) : 1);
    if (seconds >= least) return;
    least = seconds;
    best = std::move(other);
  };
  if (!pod.faults.links().empty()) {
    Router& wary = circuits_.router_round_slow_links(routes);
    consider(finished(wary, wary.send(from, to, 1)), false);
  }
  const Fabric& fabric = circuits_.fabric();
  const ChipId source = fabric.chip_of(from);
  Router& router = circuits_.router(routes);
  const auto consider_through = [&](Node node) {
    if (node >= fabric.chips_per_slice()) return;
    const DeviceId middle =
        fabric.device_id(fabric.chip_id(fabric.slice_of(source), node), to % fabric.devices_per_chip());
    if (middle == to || fabric.chip_of(middle) == source) return;
    const double there = router.send(from, middle, 1);
    consider(finished(router, there + router.send(middle, to, 1)), true);
  };
  const Node here = fabric.node_of(source);
  for (int link = fabric.first_link(here); link < fabric.first_link(here + 1); ++link)
    consider_through(fabric.link(link).to);
  consider_through(draws_.below(fabric.chips_per_slice()));
  return best;
}

}  // namespace podsim
