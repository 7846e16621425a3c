#include "models/pod/prepare/traffic_plan.h"

#include <algorithm>
#include <cmath>

namespace podsim {
namespace {

int most_phases(const TrafficPlan& plan) {
  int most = 0;
  for (const TrafficPlan::Entry& entry : plan.entries) most = std::max(most, entry.phase_count);
  return most;
}

// Returns false if they are too large to be spread over busy links.
bool rebalance_together(const std::vector<Phase*>& phases, const Fabric& fabric, std::span<const double> rates,
                        std::int64_t size) {
  if (!std::ranges::all_of(phases, [](const Phase* phase) { return phase->messages.has_value(); })) return false;
  std::vector<RoutedMessages> traffic;
  traffic.reserve(phases.size());
  for (Phase* phase : phases) traffic.push_back({std::move(*phase->messages), std::move(phase->loads)});
  const bool is_thorough = rebalance(fabric, rates, static_cast<double>(size), traffic);
  for (std::size_t i = 0; i < phases.size(); ++i) {
    phases[i]->loads = std::move(traffic[i].loads);
    phases[i]->latency += traffic[i].detour_latency;
  }
  return is_thorough;
}

}  // namespace

void TrafficPlan::add(RouteSetId routes, Phase phase) {
  if (routes > 0) {
    const int before = places[RouteSetId(routes - 1)][places[routes].size()];
    const bool may_be_adapted = phase.messages.has_value();  // Each set of routes then moves them in its own way.
    if (!may_be_adapted && phases[before] == phase) return places[routes].push_back(before);
  }
  places[routes].push_back(static_cast<int>(phases.size()));
  phases.push_back(std::move(phase));
}

double phase_latency(const Pod& pod, const Phase& phase) {
  const double round = pod.device.calibration().collective_step();
  return std::max(phase.latency + phase.rounds * round, phase.ici_messages * round) +
         phase.dcn_messages * pod.stack.dcn_message_time();
}

PlanEstimate estimate_plan(const Pod& pod, const Circuits& circuits, const TrafficPlan& plan, bool sees_faults) {
  const Fabric& fabric = circuits.fabric();
  PlanEstimate estimate{.seconds_per_byte = plan.copy_seconds_per_byte};
  LoadSum sum(circuits.links());
  for (int index = 0, count = most_phases(plan); index < count; ++index) {
    double latency = 0;
    double per_byte = 0;
    bool crosses_dcn = false;
    for (const TrafficPlan::Entry& entry : plan.entries) {
      if (index >= entry.phase_count) continue;
      const Phase& phase = plan.phase(RouteSetId(0), entry, index);
      if (sees_faults && phase.cut) return {.latency = HUGE_VAL};
      latency = std::max(latency, phase_latency(pod, phase));
      crosses_dcn = crosses_dcn || phase.dcn_messages > 0;
      if (!pod.device.ideal()) {
        per_byte = std::max(per_byte,
                            phase.hbm_bytes / pod.device.hbm_bandwidth() / pod.device.calibration().hbm_efficiency());
      }
      for (const auto& [link, bytes] : phase.loads) sum.add(link, bytes);
    }
    sum.drain([&](LinkId id, double bytes) {
      const Link& link = fabric.link(id);
      const double factor = sees_faults ? circuits.factor(id, Duration::zero()) : 1;
      per_byte = std::max(per_byte, bytes / (link.bandwidth * pod.efficiency(link) * factor));
    });
    estimate.latency += latency;
    estimate.seconds_per_byte += per_byte;
    if (crosses_dcn) estimate.dcn_seconds_per_byte += per_byte;
  }
  return estimate;
}

void adapt_routes(const Pod& pod, const Circuits& circuits, TrafficPlan& plan, Notices& notices) {
  for (RouteSetId routes; routes < plan.places.end_id(); ++routes) {
    const std::vector<double> rates = circuits.rates(pod.faults.changes()[routes].time);
    for (int index = 0, count = most_phases(plan); index < count; ++index) {
      std::vector<Phase*> together;
      for (const TrafficPlan::Entry& entry : plan.entries) {
        if (index >= entry.phase_count) continue;
        Phase& phase = plan.phases[plan.places[routes][entry.first_phase + index]];
        if (!phase.cut && !phase.loads.empty()) together.push_back(&phase);
      }
      if (rebalance_together(together, circuits.fabric(), rates, plan.largest_size)) continue;
      notices.warn("routing_not_adaptive", fmt::format("some communication is too large for adaptive routing to take "
                                                       "it round busy links, and an all-to-all of more "
                                                       "than {} devices keeps to slow links too",
                                                       Router::kMostListedDevices));
    }
  }
}

}  // namespace podsim
