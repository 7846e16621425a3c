#include "models/pod/prepare/exchanges.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/hash.h"
#include "engine/base/text.h"

namespace podsim {
namespace {

// What a pattern does, beside the kinds of collective.
constexpr int kListedPermute = -1;
constexpr int kHostCopy = -2;
constexpr int kReconfigure = -3;

}  // namespace

Exchanges::Exchanges(const Pod& pod, Routing routing, int slices) : pod_(pod), routing_(routing), slices_(slices) {
  add_wiring(pod.fabric);
}

void Exchanges::add_wiring(const Fabric& fabric) {
  Circuits& circuits = wirings_.emplace_back(Circuits{&fabric});
  for (const std::vector<LinkId>& outage : pod_.faults.outages()) {
    // A dead port is as dead under new circuits, and takes its new partner with it.
    std::vector<LinkId> dead = outage;
    for (const LinkId id : outage) {
      if (fabric.link(id).is_ici()) dead.push_back(id - id % fabric.links_per_slice() + fabric.link(id).reverse);
    }
    circuits.routers.push_back(std::make_unique<Router>(fabric, routing_, dead, slices_));
  }
}

int Exchanges::party_of(Party party, std::uint64_t distinction) {
  if (party.kind == Party::Kind::kOneSided) {  // Nobody else has to find it.
    parties_.push_back(std::move(party));
    return static_cast<int>(parties_.size()) - 1;
  }
  std::uint64_t members = 0;
  for (const DeviceId device : party.members) {
    members = party.kind == Party::Kind::kGroup ? members + mix(0, device) : mix(members, device);
  }
  const std::uint64_t key = mix(mix(members, static_cast<int>(party.kind)), distinction);
  const auto [entry, is_new] = party_ids_.try_emplace(key, parties_.size());
  if (is_new) parties_.push_back(std::move(party));
  return entry->second;
}

int Exchanges::add_groups(GroupList list) {
  const int id = static_cast<int>(families_.size());
  Family& family = families_.emplace_back();
  Groups& groups = groups_[id];
  for (const std::vector<DeviceId>& members : list.groups) {
    const int party = party_of({Party::Kind::kGroup, members, list.slice_copies}, list.axes_across_slices);
    groups.parties.push_back(party);
    for (const DeviceId device : members) family.seats.push_back({device, party});
  }
  groups.list = std::move(list);
  return id;
}

int Exchanges::add_channels(std::span<const Channel> channels, Party::Kind kind, std::int64_t tag, bool receives) {
  Family& family = families_.emplace_back(Family{.receives = receives});
  for (const auto& [from, to] : channels) {
    family.seats.push_back({receives ? to : from, party_of({.kind = kind, .members = {from, to}, .tag = tag}, tag)});
  }
  return static_cast<int>(families_.size()) - 1;
}

int Exchanges::new_pattern(double launch) {
  patterns_.push_back({.phases = std::vector<std::vector<Phase>>(pod_.faults.outages().size()), .launch = launch});
  return static_cast<int>(patterns_.size()) - 1;
}

// `plan` appends the party's phases to a list, given a router. It appends as many in every outage.
template <typename Plan>
void Exchanges::add_entry(int pattern, int party, const std::string& algorithm, Plan plan) {
  const auto name = std::find(algorithm_names_.begin(), algorithm_names_.end(), algorithm) - algorithm_names_.begin();
  if (name == std::ssize(algorithm_names_)) algorithm_names_.push_back(algorithm);
  auto& phases = patterns_[pattern].phases;
  const auto first = static_cast<int>(phases.front().size());
  for (std::size_t outage = 0; outage < phases.size(); ++outage)
    plan(*wirings_[wiring_].routers[outage], phases[outage]);
  patterns_[pattern].entries.push_back(
      {party, first, static_cast<int>(phases.front().size()) - first, static_cast<int>(name)});
}

const std::vector<CollectiveGroup>& Exchanges::groups_of(int family) {
  std::vector<CollectiveGroup>& groups = collective_groups_[{wiring_, family}];
  const GroupList& list = groups_.at(family).list;
  for (std::size_t i = groups.size(); i < list.groups.size(); ++i) {
    groups.emplace_back(*wirings_[wiring_].fabric, list.groups[i], list.slice_copies, list.groups.size() > 1);
  }
  return groups;
}

// Builds the pattern, and how long it would take with all its groups at once and nothing else under way.
const Exchanges::Candidate& Exchanges::candidate(int family, Collective::Kind kind, Collective::Algorithm algorithm) {
  const auto [known, is_new] = known_.try_emplace({wiring_, family, kind, algorithm});
  Candidate& candidate = known->second;
  if (!is_new) return candidate;

  const Calibration& calibration = pod_.device.calibration();
  candidate.pattern = new_pattern(calibration.collective_launch());
  const std::vector<CollectiveGroup>& groups = groups_of(family);
  for (std::size_t i = 0; i < groups.size(); ++i) {
    add_entry(candidate.pattern, groups_.at(family).parties[i], groups[i].algorithm_name(algorithm),
              [&](Router& router, std::vector<Phase>& phases) {
                for (Phase& phase : groups[i].phases(kind, algorithm, router)) phases.push_back(std::move(phase));
              });
  }
  const Pattern& pattern = patterns_[candidate.pattern];
  LoadSum sum(slices_ * pod_.fabric.links_per_slice());
  for (int index = 0;; ++index) {
    std::optional<double> seconds;
    double per_byte = 0;
    for (const Pattern::Entry& entry : pattern.entries) {
      if (index >= entry.phase_count) continue;
      const Phase& phase = pattern.phases.front()[entry.first_phase + index];
      seconds = std::max(seconds.value_or(0), phase.latency + phase.steps * calibration.collective_step());
      if (!pod_.device.ideal())
        per_byte = std::max(per_byte, phase.hbm_bytes / pod_.device.hbm_bandwidth() / calibration.hbm_efficiency());
      for (const auto& [link, bytes] : phase.loads) sum.add(link, bytes);
    }
    if (!seconds) return candidate;
    sum.drain([&](LinkId id, double bytes) {
      const Link& link = pod_.fabric.link(id);
      per_byte = std::max(per_byte, bytes / (link.bandwidth * pod_.efficiency(link)));
    });
    candidate.seconds += *seconds;
    candidate.seconds_per_byte += per_byte;
  }
}

int Exchanges::use(int pattern, int family, bool is_fence) {
  const GroupList& list = groups_.at(family).list;
  const bool is_everyone = std::ssize(list.groups.front()) * list.slice_copies == pod_.fabric.devices();
  patterns_[pattern].used = true;
  patterns_[pattern].runs_alone = patterns_[pattern].runs_alone && is_fence && is_everyone;
  return pattern;
}

int Exchanges::collective(int family, const Collective& collective, bool is_fence) {
  const std::vector<CollectiveGroup>& groups = groups_of(family);
  const auto is_smaller = [](const CollectiveGroup& a, const CollectiveGroup& b) { return a.size() < b.size(); };
  std::vector<Collective::Algorithm> algorithms =
      std::max_element(groups.begin(), groups.end(), is_smaller)->candidates(collective.kind());
  if (collective.algorithm() != Collective::AUTO) {
    if (algorithms.front() == Collective::DIRECT && collective.algorithm() != Collective::DIRECT) {
      throw InputError("algorithm",
                       fmt::format("{} is always direct", lower_case(Collective::Kind_Name(collective.kind()))),
                       "leave `algorithm` out; options.routing chooses its paths");
    }
    algorithms = {collective.algorithm()};
  }
  const Candidate* best = nullptr;
  const auto seconds = [&](const Candidate& one) {
    return one.seconds + one.seconds_per_byte * static_cast<double>(collective.size());
  };
  for (const Collective::Algorithm algorithm : algorithms) {
    const Candidate& next = candidate(family, collective.kind(), algorithm);
    if (best == nullptr || seconds(next) < seconds(*best) * (1 - 1e-9)) best = &next;
  }
  return use(best->pattern, family, is_fence);
}

int Exchanges::permute(int family, const std::vector<std::pair<DeviceId, DeviceId>>& pairs, bool is_fence) {
  std::uint64_t fingerprint = 0;
  for (const auto& [from, to] : pairs) fingerprint += mix(mix(0, from), to);
  const auto [known, is_new] = known_.try_emplace({wiring_, family, kListedPermute, fingerprint});
  if (is_new) {
    known->second.pattern = new_pattern(pod_.device.calibration().collective_launch());
    add_entry(known->second.pattern, groups_.at(family).parties.front(), "direct",
              [&](Router& router, std::vector<Phase>& phases) { phases.push_back(permute_phase(pairs, router)); });
  }
  return use(known->second.pattern, family, is_fence);
}

int Exchanges::point_to_point(int family) {
  Circuits& circuits = wirings_[wiring_];
  if (circuits.point_to_point < 0) {
    circuits.point_to_point = new_pattern(pod_.device.calibration().collective_launch());
    patterns_.back().used = true;
    patterns_.back().runs_alone = false;
  }
  circuits.routed.resize(parties_.size());
  for (const Family::Seat& seat : families_[family].seats) {
    if (circuits.routed[seat.party]) continue;
    circuits.routed[seat.party] = true;
    const std::vector<DeviceId>& ends = parties_[seat.party].members;
    add_entry(circuits.point_to_point, seat.party, "direct", [&](Router& router, std::vector<Phase>& phases) {
      phases.push_back(take_phase(router, router.send(ends[0], ends[1], 1), 0, 1));
    });
  }
  return circuits.point_to_point;
}

int Exchanges::host_copy(int family, Way way) {
  const auto [known, is_new] = known_.try_emplace({0, family, kHostCopy, static_cast<int>(way)});
  if (is_new) {
    known->second.pattern = new_pattern(pod_.device.calibration().op_launch());
    for (const Family::Seat& seat : families_[family].seats) {
      add_entry(known->second.pattern, seat.party, "direct", [&](Router& router, std::vector<Phase>& phases) {
        phases.push_back(take_phase(router, router.copy_with_host(pod_.fabric.chip_of(seat.device), way, 1), 0, 1));
      });
    }
  }
  return use(known->second.pattern, family, false);
}

int Exchanges::reconfigure(int family, bool twisted) {
  if (!pod_.fabric.is_optical()) {
    throw InputError("", "this slice has no optical switches to reconfigure",
                     "only slices of whole cubes do, such as v5p-256");
  }
  wiring_ = twisted == pod_.fabric.twisted() ? 0 : 1;
  if (wiring_ == std::ssize(wirings_)) {
    Layout layout = pod_.layout;
    layout.set_twisted(twisted);
    rewired_ = std::make_unique<Fabric>(pod_.fabric.spec(), layout);
    add_wiring(*rewired_);
  }
  const auto [known, is_new] = known_.try_emplace({0, family, kReconfigure, 0});
  if (is_new) {
    known->second.pattern = new_pattern(pod_.fabric.spec().reconfiguration_time());
    add_entry(known->second.pattern, groups_.at(family).parties.front(), "none",
              [](Router& /*router*/, std::vector<Phase>& phases) { phases.emplace_back(); });
  }
  return use(known->second.pattern, family, true);
}

void Exchanges::drop_phases() {
  for (Pattern& pattern : patterns_) pattern.phases = {};
  collective_groups_.clear();
}

}  // namespace podsim
