#include "models/pod/prepare/likeness.h"

#include "engine/base/hash.h"

namespace podsim {
namespace {

void colour_hardware(const Pod& pod, const Classes& roles, bool devices_differ, SymmetryProblem& problem) {
  const Fabric& fabric = pod.fabric;
  problem.device_colours.reserve(roles.of.size());
  for (DeviceId device = 0; device < std::ssize(roles.of); ++device) {
    problem.device_colours.push_back(mix(0, devices_differ ? device : roles.of[device]));
  }
  for (const auto& [chip, history] : pod.faults.chips()) {
    for (int core = 0; core < fabric.devices_per_chip(); ++core) {
      problem.device_colours[chip * fabric.devices_per_chip() + core] += Faults::fingerprint(history);
    }
  }
  for (int slice = 0; slice < std::ssize(roles.of) / fabric.devices_per_slice(); ++slice) {
    for (const Link& link : fabric.slice_links()) {
      const LinkKind kind = link.is_ici() ? LinkKind::kCopper : link.kind;
      problem.link_colours.push_back(mix_real(static_cast<int>(kind), link.bandwidth));
    }
  }
  for (const auto& [link, history] : pod.faults.links()) problem.link_colours[link] += Faults::fingerprint(history);
}

void seat_devices(const Exchanges& exchanges, SymmetryProblem& problem) {
  constexpr int kEnds = 2;  // The first roles are those of a channel's ends, whose HBM it loads.
  for (int id = 0; id < std::ssize(exchanges.parties()); ++id) {
    const Party& party = exchanges.parties()[id];
    problem.party_colours.push_back(mix(static_cast<int>(party.kind), party.size()));
    for (std::uint64_t end = 0; party.kind != Party::Kind::kGroup && end < kEnds; ++end) {
      problem.seats.push_back({id, party.members[end], end});
    }
  }
  for (std::size_t family = 0; family < exchanges.families().size(); ++family) {
    for (const auto& [device, party] : exchanges.families()[family].seats)
      problem.seats.push_back({party, device, kEnds + family});
  }
}

void add_stages(const Fabric& fabric, const Pattern& pattern, const std::vector<Phase>& phases,
                SymmetryProblem& problem) {
  const std::size_t first_stage = problem.stages.size();
  for (const Pattern::Entry& entry : pattern.entries) {
    for (int index = 0; index < entry.phase_count; ++index) {
      const std::size_t stage = first_stage + index;
      if (stage == problem.stages.size()) problem.stages.push_back({.runs_alone = pattern.runs_alone});
      const Phase& phase = phases[entry.first_phase + index];
      problem.stages[stage].uses.push_back({entry.party, phase.loads});
      const std::uint64_t shape = mix(mix(mix(mix(0, stage), phase.steps), entry.algorithm), phase.cut ? 1 : 0);
      problem.party_colours[entry.party] +=
          mix_real(mix_real(mix_real(shape, phase.latency), phase.hbm_bytes), slowest_link(fabric, phase).first);
    }
  }
}

}  // namespace

std::pair<double, const Link*> slowest_link(const Fabric& fabric, const Phase& phase) {
  std::pair<double, const Link*> slowest(0, nullptr);
  for (const auto& [id, bytes] : phase.loads) {
    const Link& link = fabric.link(id);
    if (bytes > slowest.first * link.bandwidth) slowest = {bytes / link.bandwidth, &link};
  }
  return slowest;
}

SymmetryProblem pose_symmetry(const Pod& pod, const Exchanges& exchanges, const Classes& roles, bool devices_differ) {
  SymmetryProblem problem;
  colour_hardware(pod, roles, devices_differ, problem);
  seat_devices(exchanges, problem);
  for (const Pattern& pattern : exchanges.patterns()) {
    if (!pattern.used) continue;
    for (const std::vector<Phase>& phases : pattern.phases) add_stages(pod.fabric, pattern, phases, problem);
  }
  return problem;
}

}  // namespace podsim
