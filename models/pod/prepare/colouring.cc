#include "models/pod/prepare/colouring.h"

#include "engine/base/hash.h"

namespace podsim {
namespace {

void colour_hardware(const Pod& pod, const Classes& program_classes, bool devices_differ, SymmetryProblem& problem) {
  const Fabric& fabric = pod.fabric;
  const int devices = static_cast<int>(program_classes.of.size());
  problem.device_colours.reserve(devices);
  for (int device = 0; device < devices; ++device)
    problem.device_colours.push_back(mix(0, devices_differ ? device : program_classes.of[device]));
  for (const auto& [chip, history] : pod.faults.chips()) {
    for (int core = 0; core < fabric.devices_per_chip(); ++core)
      problem.device_colours[fabric.device_id(chip, core)] += Faults::fingerprint(history);
  }
  for (int slice = 0; slice < devices / fabric.devices_per_slice(); ++slice) {
    for (const Link& link : fabric.slice_links()) {
      const LinkKind kind = link.is_ici() ? LinkKind::kCopper : link.kind;
      problem.link_colours.push_back(mix_real(mix_real(static_cast<int>(kind), link.bandwidth), pod.efficiency(link)));
    }
  }
  for (const auto& [link, history] : pod.faults.links()) problem.link_colours[link] += Faults::fingerprint(history);
}

void add_memberships(const Communicators& communicators, SymmetryProblem& problem) {
  constexpr int kEnds = 2;  // The first roles are those of a channel's ends, whose HBM it loads.
  for (CommunicatorId id; id < communicators.all().end_id(); ++id) {
    const Communicator& communicator = communicators.all()[id];
    problem.communicator_colours.push_back(mix(static_cast<int>(communicator.kind), communicator.size()));
    for (std::uint64_t end = 0; communicator.kind != Communicator::Kind::kGroup && end < kEnds; ++end)
      problem.memberships.push_back({id, communicator.members[end], end});
  }
  for (ParticipantMapId map; map < communicators.maps().end_id(); ++map) {
    for (const auto& [device, id] : communicators.maps()[map].participants)
      problem.memberships.push_back({id, device, static_cast<std::uint64_t>(kEnds + map)});
  }
}

// A phase that an earlier set of routes has too can split no further class.
void add_phases(const Pod& pod, const TrafficPlan& plan, RouteSetId routes, SymmetryProblem& problem) {
  const std::size_t first = problem.phases.size();
  for (const TrafficPlan::Entry& entry : plan.entries) {
    for (int index = 0; index < entry.phase_count; ++index) {
      const std::size_t number = first + index;
      if (number == problem.phases.size()) problem.phases.push_back({.runs_alone = plan.runs_alone});
      if (plan.is_unchanged(routes, entry, index)) continue;
      const Phase& phase = plan.phase(routes, entry, index);
      problem.phases[number].uses.push_back({entry.communicator, phase.loads});
      const std::uint64_t shape = mix(mix_text(mix(0, number), *entry.algorithm), phase.cut ? 1 : 0);
      problem.communicator_colours[entry.communicator] +=
          mix_real(mix_real(mix_real(shape, phase_latency(pod, phase)), phase.hbm_bytes),
                   busiest_link(pod.fabric, phase).seconds_per_byte);
    }
  }
}

}  // namespace

SymmetryProblem initial_colouring(const Pod& pod, const Communicators& communicators, const TrafficPlanner& planner,
                                  const Classes& program_classes, bool devices_differ) {
  SymmetryProblem problem;
  colour_hardware(pod, program_classes, devices_differ, problem);
  add_memberships(communicators, problem);
  for (const TrafficPlan& plan : planner.plans()) {
    if (!plan.used) continue;
    for (RouteSetId routes; routes < plan.places.end_id(); ++routes) add_phases(pod, plan, routes, problem);
  }
  return problem;
}

}  // namespace podsim
