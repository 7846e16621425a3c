#include "models/pod/run/rendezvous.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "engine/base/hash.h"
#include "engine/base/quantity.h"

namespace podsim {
RendezvousTable::RendezvousTable(const FoldedPlan& plan, Actor& executor, Members& members, RouteSetId routes)
    : plan_(plan),
      executor_(executor),
      members_(members),
      routes_(routes),
      counters_(plan.communicators.sequence_counters()),
      incomplete_(plan.communicators.sequence_counters() > 0 ? plan.communicators.classes().size() : 0),
      first_work_(plan.traffic.phases().size()),
      held_demands_(plan.traffic.phases().size()) {}

std::int64_t RendezvousTable::next_sequence_number(const Participant& participant) {
  return participant.counter ? counters_[*participant.counter]++ : 0;
}

RendezvousId RendezvousTable::join(CommunicatorClassId communicator, std::int64_t sequence_number) {
  Incomplete& own = incomplete_[communicator];
  const auto place = static_cast<std::size_t>(sequence_number - own.first);
  if (place >= own.slots.size()) own.slots.resize(place + 1);
  std::optional<RendezvousId>& id = own.slots[place].id;
  if (!id) id = table_.acquire();
  return *id;
}

void RendezvousTable::complete(CommunicatorClassId communicator, std::int64_t sequence_number) {
  Incomplete& own = incomplete_[communicator];
  own.slots[sequence_number - own.first].is_complete = true;
  while (own.complete < own.slots.size() && own.slots[own.complete].is_complete) ++own.complete;
  if (2 * own.complete < own.slots.size()) return;
  const auto count = static_cast<std::int64_t>(std::exchange(own.complete, 0));
  own.slots.erase(own.slots.begin(), own.slots.begin() + count);
  own.first += count;
}

std::optional<RendezvousId> RendezvousTable::arrive(const Participant& participant, std::int64_t sequence_number,
                                                    const Arrival& arrival, Duration time, Cause cause) {
  const RendezvousId id = participant.counter ? join(participant.communicator, sequence_number) : table_.acquire();
  Rendezvous& rendezvous = table_[id];
  if (rendezvous.arrivals.empty()) {
    rendezvous.op = arrival.op;
    rendezvous.communicator = participant.communicator;
    rendezvous.awaited = plan_.communicators.classes()[participant.communicator].arrivals;
    rendezvous.began = time;
  } else if (arrival.op != rendezvous.op) {
    check_agreement(rendezvous.arrivals.front(), arrival);
    if (plan_.program.ops[arrival.op].spec->has_send()) rendezvous.op = arrival.op;
  }
  if (time >= rendezvous.began) {
    rendezvous.began = time;
    rendezvous.cause = cause;
  }
  rendezvous.arrivals.push_back(arrival);
  if (std::ssize(rendezvous.arrivals) < rendezvous.awaited) return std::nullopt;
  if (participant.counter) complete(participant.communicator, sequence_number);
  rendezvous.phases = &plan_.traffic.phase_list(*plan_.program.ops[rendezvous.op].traffic, participant.communicator);
  rendezvous.phases_done = 0;
  return id;
}

void RendezvousTable::check_agreement(const Arrival& first, const Arrival& next) const {
  const ResolvedOp& a = plan_.program.ops[first.op];
  const ResolvedOp& b = plan_.program.ops[next.op];
  const bool same_kind = a.spec->has_collective() == b.spec->has_collective() &&
                         a.spec->collective().kind() == b.spec->collective().kind();
  if (same_kind && a.bytes == b.bytes) return;
  throw StuckError(
      fmt::format("devices disagree: {} issues {} of {} bytes, but at the same turn {} issues {} of {} bytes",
                  describe(first.device), plan_.program.describe(first.op), a.bytes, describe(next.device),
                  plan_.program.describe(next.op), b.bytes));
}

bool RendezvousTable::proceed(RendezvousId id) {
  Rendezvous& rendezvous = table_[id];
  if (rendezvous.running) {
    leave_phase(rendezvous, rendezvous.transit.seconds);
    ++rendezvous.phases_done;
  }
  if (rendezvous.phases_done == rendezvous.phases->count) return false;
  rendezvous.transit.share_left = 1;
  const Work work = begin_phase(rendezvous);
  const FoldedPhase& phase = running_phase(rendezvous);
  const double scale = time_scale(rendezvous);
  const auto bytes = static_cast<double>(plan_.program.ops[rendezvous.op].bytes);
  const Duration unscaled = phase.latency + to_duration(phase.latency_s_per_byte * bytes);
  const Duration latency = scale == 1 ? unscaled : to_duration(scale * to_seconds(unscaled));
  rendezvous.transit.on_links =
      executor_.engine().start(latency, work, {&executor_, EventTag{EventTag::kPhaseCrossedLinks, id}.pack()});
  if (const double hbm_seconds = phase.in_hbm.seconds_per_byte * std::min(1.0, scale) * bytes; hbm_seconds > 0) {
    rendezvous.transit.in_hbm = members_.start_in_hbm(id, latency, {hbm_seconds, phase.in_hbm.demands});
    work_done(rendezvous).hbm_seconds += hbm_seconds;
  }
  return true;
}

void RendezvousTable::dismiss(RendezvousId id) {
  table_[id].arrivals.clear();
  table_.release(id);
}

TimeCategory RendezvousTable::category_of(const Rendezvous& rendezvous) const {
  return plan_.program.ops[rendezvous.op].spec->has_reconfigure() ? TimeCategory::kReconfiguration
                                                                  : running_phase(rendezvous).category;
}

Work RendezvousTable::begin_phase(Rendezvous& rendezvous) {
  rendezvous.running = due_phase(rendezvous);
  const FoldedPhase& phase = running_phase(rendezvous);
  const auto bytes = static_cast<double>(plan_.program.ops[rendezvous.op].bytes);
  members_.count_phase(rendezvous.arrivals, category_of(rendezvous), 1);
  const Work work = rendezvous.transit.work_on(phase, bytes, time_scale(rendezvous));
  if (!phase.most_rate) return work;
  // The group's share is a resource of its own, which all of its ops that take this phase have in common.
  std::vector<Demand>& demands = held_demands_[*rendezvous.running];
  if (demands.empty()) {
    demands = phase.on_links.demands;
    demands.push_back({executor_.engine().add_resource(*phase.most_rate), 1});
  }
  return {work.seconds, demands};
}

RendezvousTable::WorkDone& RendezvousTable::work_done(const Rendezvous& rendezvous) {
  const FoldedPhaseId phase = *rendezvous.running;
  WorkDone& first = first_work_[phase];
  const bool is_first = first.link_seconds + first.hbm_seconds == 0 || first.op == rendezvous.op;
  WorkDone& done = is_first ? first : other_work_[pair_key(rendezvous.op, phase)];
  done.op = rendezvous.op;
  done.phase = phase;
  return done;
}

void RendezvousTable::leave_phase(Rendezvous& rendezvous, double seconds_done) {
  members_.count_phase(rendezvous.arrivals, category_of(rendezvous), -1);
  // A collective that is slowed holds its links for longer, but moves no more bytes.
  work_done(rendezvous).link_seconds += seconds_done / std::max(1.0, time_scale(rendezvous));
  rendezvous.running.reset();
}

void RendezvousTable::reroute(RouteSetId routes) {
  if (routes == routes_) return;
  routes_ = routes;
  Engine& engine = executor_.engine();
  for (RendezvousId id; id < table_.end_id(); ++id) {
    Rendezvous& rendezvous = table_[id];
    if (!rendezvous.transit.on_links || rendezvous.running == due_phase(rendezvous)) continue;
    leave_phase(rendezvous, rendezvous.transit.stop_for_new_route(engine.remaining(*rendezvous.transit.on_links)));
    engine.redirect(*rendezvous.transit.on_links, begin_phase(rendezvous));
  }
}

std::vector<RunRecord::Traffic> RendezvousTable::traffic() const {
  std::vector<WorkDone> all = first_work_;
  std::erase_if(all, [](const WorkDone& done) { return done.link_seconds + done.hbm_seconds == 0; });
  for (const auto& [key, done] : other_work_) all.push_back(done);
  std::sort(all.begin(), all.end(),
            [](const WorkDone& a, const WorkDone& b) { return pair_key(a.op, a.phase) < pair_key(b.op, b.phase); });
  std::vector<RunRecord::Traffic> traffic;
  traffic.reserve(all.size());
  for (const WorkDone& done : all) {
    const FoldedPhase& phase = plan_.traffic.phases()[done.phase];
    if (done.link_seconds > 0) traffic.push_back({done.op, done.link_seconds, phase.on_links.demands});
    if (done.hbm_seconds > 0) traffic.push_back({done.op, done.hbm_seconds, phase.in_hbm.demands});
  }
  return traffic;
}

std::string RendezvousTable::describe(DeviceClassId device) const {
  const int others = plan_.folding.devices.size(device) - 1;
  return fmt::format("device {}{}", plan_.placement.rank_of(plan_.folding.devices.representative(device)),
                     others > 0 ? fmt::format(" (and {} like it)", format_count(others)) : "");
}

std::vector<std::string> RendezvousTable::cuts() const {
  const Fabric& fabric = plan_.pod.fabric;
  std::vector<std::string> lines;
  for (RendezvousId id; id < table_.end_id(); ++id) {
    const Rendezvous& rendezvous = table_[id];
    if (!rendezvous.running || !running_phase(rendezvous).cut) continue;
    const auto [from, to] = *running_phase(rendezvous).cut;
    lines.push_back(fmt::format("{} finds no path from {} to {}", plan_.program.describe(rendezvous.op),
                                fabric.describe(from), from == to ? "itself or its host" : fabric.describe(to)));
  }
  return lines;
}

std::string RendezvousTable::describe_absent(const Rendezvous& rendezvous) const {
  const Communicator& communicator = plan_.communicators.classes()[rendezvous.communicator].first;
  if (communicator.kind == Communicator::Kind::kChannel) {
    const bool sends = plan_.program.ops[rendezvous.arrivals.front().op].spec->has_send();
    return fmt::format("a {} with tag {} on device {}", sends ? "recv" : "send", communicator.tag,
                       plan_.placement.rank_of(plan_.folding.devices.original(communicator.members[sends ? 1 : 0])));
  }
  std::vector<bool> has_come(plan_.folding.devices.count());
  for (const Arrival& arrival : rendezvous.arrivals) has_come[arrival.device] = true;
  const auto absent = std::find_if(communicator.members.begin(), communicator.members.end(), [&](DeviceId device) {
    return !has_come[plan_.folding.devices.class_of_built(device)];
  });
  return fmt::format("device {} to join", plan_.placement.rank_of(plan_.folding.devices.original(*absent)));
}

std::vector<std::string> RendezvousTable::waits() const {
  std::vector<std::string> lines;
  for (RendezvousId id; id < table_.end_id(); ++id) {
    const Rendezvous& rendezvous = table_[id];
    if (rendezvous.arrivals.empty() || rendezvous.running) continue;
    const Arrival& first = rendezvous.arrivals.front();
    lines.push_back(fmt::format("{} waits in {} for {}", describe(first.device), plan_.program.describe(first.op),
                                describe_absent(rendezvous)));
  }
  return lines;
}

}  // namespace podsim
