#include "models/pod/prepare/circuits.h"

namespace podsim {

Circuits::Circuits(const Pod& pod, Routing routing, int slices, const std::optional<Layout>& rewired)
    : pod_(pod), routing_(routing), slices_(slices) {
  if (rewired) rewiring_.emplace(pod.fabric, *rewired);
}

// A dead port is as dead under new circuits, and takes its new partner with it.
std::vector<LinkId> Circuits::with_partners(std::span<const LinkId> ports) const {
  std::vector<LinkId> dead;
  for (const LinkId port : ports) {
    const LinkId id = dead.emplace_back(rewiring_ ? rewiring_->rewired(port) : port);
    if (const Link& link = fabric().link(id); link.is_ici())
      dead.push_back(fabric().link_id(id / fabric().links_per_slice(), link.reverse));
  }
  return dead;
}

Router& Circuits::router(RouteSetId routes) {
  const DeadLinkSetId set = pod_.faults.dead_links_in(routes, routing_);
  if (const auto known = routers_.find(set); known != routers_.end()) return known->second;
  return routers_.try_emplace(set, fabric(), routing_, with_partners(pod_.faults.dead_link_sets()[set]), slices_)
      .first->second;
}

Router& Circuits::router_round_slow_links(RouteSetId routes) {
  if (const auto known = wary_routers_.find(routes); known != wary_routers_.end()) return known->second;
  std::vector<LinkId> slow;
  for (const auto& [link, history] : pod_.faults.links()) {
    if (Faults::factor_at(history, pod_.faults.changes()[routes].time) < 1) slow.push_back(link);
  }
  return wary_routers_.try_emplace(routes, fabric(), routing_, with_partners(slow), slices_).first->second;
}

double Circuits::factor(LinkId link, Duration time) const {
  return pod_.faults.link_factor(rewiring_ ? rewiring_->as_built(link) : link, time);
}

std::vector<double> Circuits::rates(Duration time) const {
  std::vector<double> rates(links());
  for (LinkId id; id < std::ssize(rates); ++id) {
    const Link& link = fabric().link(id);
    const bool has_dead_partner =
        link.is_ici() && factor(fabric().link_id(id / fabric().links_per_slice(), link.reverse), time) == 0;
    rates[id] = has_dead_partner ? 0 : link.bandwidth * factor(id, time);
  }
  return rates;
}

void Circuits::renumber_as_built(Phase& phase) const {
  if (!rewiring_) return;
  for (LinkLoad& load : phase.loads) load.link = rewiring_->as_built(load.link);
  if (phase.cut) phase.cut = {rewiring_->as_built(phase.cut->from), rewiring_->as_built(phase.cut->to)};
}

}  // namespace podsim
