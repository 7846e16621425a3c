#include "models/serving/policies/cache_transfers.h"

#include <algorithm>
#include <array>
#include <utility>

namespace podsim::serving {

CacheTransfers::CacheTransfers(const Site& site, PodResources& resources, Landed landed)
    : Actor(resources.engine()),
      site_(site),
      resources_(resources),
      circuits_(site.whole_system(), site.options.routing(), site.whole_system().fabric.slices()),
      folder_(site.whole_system(), resources.folding()),
      landed_(std::move(landed)),
      dead_links_(resources.dead_links()) {
  resources.add_listener(*this);
}

void CacheTransfers::start(Sequence& sequence, std::int64_t bytes_per_device) {
  Flow& flow = flows_[sequence.id] = {&sequence, static_cast<double>(bytes_per_device), &route_of(sequence)};
  const Work work = flow.transit.work_on(flow.route->phase, flow.bytes_per_device);
  const Server& server = site_.server;
  Duration& free = senders_free_[sequence.source];
  free = std::max(free, engine().now() + to_duration(server.request_time()));
  if (server.has_transfer_bandwidth()) free += to_duration(flow.bytes_per_device / server.transfer_bandwidth());
  flow.transit.on_links = engine().start(free - engine().now() + flow.route->phase.latency, work, {this, sequence.id});
}

void CacheTransfers::cancel(const Sequence& sequence) {
  const auto flow = flows_.extract(sequence.id);
  if (const auto activity = flow ? flow.mapped().transit.on_links : std::nullopt) engine().cancel(*activity);
}

void CacheTransfers::activity_ended(Engine::Tag tag) {
  const Flow flow = flows_.extract(static_cast<int>(tag)).mapped();
  bytes_ += flow.bytes_per_device * flow.route->bytes;
  dcn_bytes_ += flow.bytes_per_device * flow.route->dcn_bytes;
  const FoldedPhase::Part& on_links = flow.route->phase.on_links;
  for (const auto& [link, load] : on_links.demands)
    busy_seconds_[link] += load * on_links.seconds_per_byte * flow.bytes_per_device;
  landed_(*flow.sequence);
}

void CacheTransfers::settle() {
  if (std::exchange(dead_links_, resources_.dead_links()) == resources_.dead_links()) return;
  for (auto& [id, flow] : flows_) {
    if (!flow.transit.on_links) continue;
    flow.transit.stop_for_new_route(engine().remaining(*flow.transit.on_links));
    flow.route = &route_of(*flow.sequence);
    engine().redirect(*flow.transit.on_links, flow.transit.work_on(flow.route->phase, flow.bytes_per_device));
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
  Router& router = circuits_.router(resources_.routes(site_.options.routing()));
  const std::vector<DeviceId>& senders = site_.layout.devices_of_rank(from.replica(), from.index());
  const std::vector<DeviceId>& receivers = site_.layout.devices_of_rank(to.replica(), to.index());
  double latency = 0;
  for (std::size_t i = 0; i < senders.size(); ++i)
    latency = std::max(latency, router.send(site_.in_system(senders[i]), site_.in_system(receivers[i]), 1));
  const Phase phase = take_phase(router, latency, 0, 0);

  Route route{.bytes = static_cast<double>(senders.size())};
  folder_.fold(std::array{PhaseFolder::Use{phase}}, 0, route.phase);
  for (const auto& [link, bytes] : phase.loads) {
    if (!phase.cut && circuits_.fabric().link(link).kind == LinkKind::kNicOut) route.dcn_bytes += bytes;
  }
  return route;
}

}  // namespace podsim::serving
