#include "models/serving/policies/cache_transfers.h"

#include <algorithm>
#include <utility>

namespace podsim::serving {

CacheTransfers::CacheTransfers(const Pod& pod, Routing routing, const ReplicaLayout& layout, PodResources& resources,
                               Landed landed)
    : Actor(resources.engine()),
      pod_(pod),
      routing_(routing),
      layout_(layout),
      resources_(resources),
      landed_(std::move(landed)),
      dead_links_(resources.dead_links()) {
  resources.add_listener(*this);
}

void CacheTransfers::start(Sequence& sequence, std::int64_t bytes_per_device) {
  const Route& route = route_of(sequence);
  const auto bytes = static_cast<double>(bytes_per_device);
  const ActivityId activity =
      engine().start(route.latency, {bytes * route.seconds, route.demands}, {this, sequence.id});
  flows_.emplace(sequence.id, Flow{&sequence, bytes, &route, activity});
}

void CacheTransfers::cancel(const Sequence& sequence) {
  if (const auto flow = flows_.extract(sequence.id)) engine().cancel(flow.mapped().activity);
}

void CacheTransfers::activity_ended(Engine::Tag tag) {
  const Flow flow = flows_.extract(static_cast<int>(tag)).mapped();
  bytes_ += flow.bytes_per_device * flow.route->bytes;
  dcn_bytes_ += flow.bytes_per_device * flow.route->dcn_bytes;
  landed_(*flow.sequence);
}

void CacheTransfers::settle() {
  if (std::exchange(dead_links_, resources_.dead_links()) == resources_.dead_links()) return;
  for (auto& [id, flow] : flows_) {
    const double bytes_left = engine().remaining(flow.activity) / flow.route->seconds;
    flow.route = &route_of(*flow.sequence);
    engine().redirect(flow.activity, {bytes_left * flow.route->seconds, flow.route->demands});
  }
}

const CacheTransfers::Route& CacheTransfers::route_of(const Sequence& sequence) {
  const Rank& from = *sequence.source;
  const Rank& to = *sequence.rank;
  const auto [known, is_new] =
      routes_.try_emplace({from.replica(), from.index(), to.replica(), to.index(), resources_.dead_links()});
  if (is_new) known->second = find_route(from, to);
  return known->second;
}

CacheTransfers::Route CacheTransfers::find_route(const Rank& from, const Rank& to) {
  const Fabric& fabric = pod_.fabric;
  const DeadLinkSetId dead = resources_.dead_links();
  Router& router =
      routers_.try_emplace(dead, fabric, routing_, pod_.faults.dead_link_sets()[dead], fabric.slices()).first->second;
  const std::vector<DeviceId>& senders = layout_.devices_of_rank(from.replica(), from.index());
  const std::vector<DeviceId>& receivers = layout_.devices_of_rank(to.replica(), to.index());
  double latency = 0;
  for (std::size_t i = 0; i < senders.size(); ++i)
    latency = std::max(latency, router.send(senders[i], receivers[i], 1));
  const Router::Sum sum = router.take();

  const Folding& folding = resources_.folding();
  Route route{.latency = to_duration(latency + (sum.crosses_dcn ? pod_.stack.dcn_message_time() : 0)),
              .bytes = static_cast<double>(senders.size())};
  if (sum.cut) {
    route.seconds = 1 / pod_.device.hbm_bandwidth();  // Any rate will do, since nothing moves.
    route.demands = {{folding.no_path(), 1}};
    return route;
  }
  route.demands.reserve(sum.loads.size());
  for (const auto& [id, bytes] : sum.loads) {
    const Link& link = fabric.link(id);
    route.demands.push_back({folding.resource(folding.links.class_of(id)), bytes / link.bandwidth});
    route.seconds = std::max(route.seconds, route.demands.back().load);
    if (link.kind == LinkKind::kNicOut) route.dcn_bytes += bytes;
  }
  for (Demand& demand : route.demands) demand.load /= route.seconds;
  return route;
}

}  // namespace podsim::serving
