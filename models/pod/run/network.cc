#include "models/pod/run/network.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/quantity.h"
#include "models/pod/run/event_tag.h"

namespace podsim {
namespace {

State state_of(Medium medium) {
  return medium == Medium::kIci ? State::kIci : medium == Medium::kDcn ? State::kDcn : State::kHost;
}

std::int64_t pair_key(std::int64_t high, std::int64_t low) { return high << 32 | low; }

}  // namespace

Network::Network(const FoldedRun& run, Engine& engine, TimeLedger& times)
    : run_(run),
      engine_(engine),
      times_(times),
      outage_(run.pod().faults.changes().front().outage),
      turns_(run.tickets()),
      first_efforts_(run.legs()) {}

std::int64_t Network::take_turn(const FoldedRun::Seat& seat) {
  return seat.ticket == kNone ? 0 : turns_[seat.ticket]++;
}

std::optional<int> Network::arrive(const FoldedRun::Seat& seat, std::int64_t turn, const Arrival& arrival) {
  const int awaited = run_.arrivals_awaited(seat.party);
  const std::int64_t key = pair_key(seat.party, turn);
  const auto known = awaited > 1 ? gathering_.find(key) : gathering_.end();
  const int id = known != gathering_.end() ? known->second : meetings_.acquire();
  Meeting& meeting = meetings_[id];
  if (!meeting.arrivals.empty()) check_agreement(meeting.arrivals.front(), arrival);
  if (meeting.arrivals.empty() || run_.steps().all[arrival.step].op->has_send()) meeting.step = arrival.step;
  meeting.party = seat.party;
  meeting.arrivals.push_back(arrival);
  times_.enter(arrival.row, State::kPeers, engine_.now());
  if (std::ssize(meeting.arrivals) < awaited) {
    if (known == gathering_.end()) gathering_.emplace(key, id);
    return std::nullopt;
  }
  if (known != gathering_.end()) gathering_.erase(known);
  meeting.route = &run_.route(run_.steps().all[meeting.step], seat.party);
  meeting.phase = 0;
  return id;
}

void Network::check_agreement(const Arrival& first, const Arrival& next) const {
  const Step& a = run_.steps().all[first.step];
  const Step& b = run_.steps().all[next.step];
  const bool same_kind =
      a.op->has_collective() == b.op->has_collective() && a.op->collective().kind() == b.op->collective().kind();
  if (same_kind && a.bytes == b.bytes) return;
  throw StuckError(
      fmt::format("devices disagree: {} issues {} of {} bytes, but at the same turn {} issues {} of {} bytes",
                  describe_row(first.row), run_.steps().describe(first.step), a.bytes, describe_row(next.row),
                  run_.steps().describe(next.step), b.bytes));
}

bool Network::proceed(int id) {
  Meeting& meeting = meetings_[id];
  if (meeting.leg != kNone) {
    leave_leg(meeting, meeting.work);
    ++meeting.phase;
  }
  if (meeting.phase == meeting.route->legs) return false;
  meeting.share_left = 1;
  const Work work = take_leg(meeting);
  meeting.activity = engine_.start(run_.leg(meeting.leg).latency, work, EventTag{EventTag::kLegEnds, id}.pack());
  return true;
}

void Network::dismiss(int id) {
  for (const Arrival& arrival : meetings_[id].arrivals) times_.leave(arrival.row, State::kPeers, engine_.now());
  meetings_[id].arrivals.clear();
  meetings_.release(id);
}

// A cut leg has work on a resource with no capacity, so it waits for the links to recover.
Work Network::take_leg(Meeting& meeting) {
  meeting.leg = run_.leg_index(*meeting.route, outage_, meeting.phase);
  const Leg& leg = run_.leg(meeting.leg);
  const auto bytes = static_cast<double>(run_.steps().all[meeting.step].bytes);
  meeting.work = leg.cut ? 1 : leg.seconds_per_byte * bytes * meeting.share_left;
  for (const Arrival& arrival : meeting.arrivals) times_.enter(arrival.row, state_of(leg.medium), engine_.now());
  return {meeting.work, leg.demands};
}

void Network::leave_leg(Meeting& meeting, double work_done) {
  const State state = state_of(run_.leg(meeting.leg).medium);
  for (const Arrival& arrival : meeting.arrivals) times_.leave(arrival.row, state, engine_.now());
  Outcome::Effort& first = first_efforts_[meeting.leg];
  if (first.seconds == 0 || first.step == meeting.step) {
    first = {meeting.step, meeting.leg, first.seconds + work_done};
  } else {
    other_efforts_[pair_key(meeting.step, meeting.leg)] += work_done;
  }
  meeting.leg = kNone;
}

void Network::set_outage(int outage) {
  if (outage == outage_) return;
  outage_ = outage;
  for (int id = 0; id < meetings_.size(); ++id) {
    Meeting& meeting = meetings_[id];
    if (meeting.leg == kNone) continue;
    const double left = engine_.remaining(meeting.activity);
    if (meeting.work > 0) meeting.share_left *= left / meeting.work;
    leave_leg(meeting, meeting.work - left);
    engine_.redirect(meeting.activity, take_leg(meeting));
  }
}

std::vector<Outcome::Effort> Network::efforts() const {
  std::vector<Outcome::Effort> efforts = first_efforts_;
  std::erase_if(efforts, [](const Outcome::Effort& effort) { return effort.seconds == 0; });
  for (const auto& [key, seconds] : other_efforts_)
    efforts.push_back({static_cast<int>(key >> 32), static_cast<int>(key & 0xffffffff), seconds});
  std::sort(efforts.begin(), efforts.end(),
            [](const auto& a, const auto& b) { return std::tie(a.step, a.leg) < std::tie(b.step, b.leg); });
  return efforts;
}

std::string Network::describe_row(int row) const {
  const int others = run_.devices_in_row(row) - 1;
  return fmt::format("device {}{}", run_.placement().rank_of(run_.device_of_row(row)),
                     others > 0 ? fmt::format(" (and {} like it)", format_count(others)) : "");
}

std::vector<std::string> Network::cuts() const {
  std::vector<std::string> lines;
  for (int id = 0; id < meetings_.size(); ++id) {
    const Meeting& meeting = meetings_[id];
    if (meeting.leg == kNone || !run_.leg(meeting.leg).cut) continue;
    const auto [from, to] = *run_.leg(meeting.leg).cut;
    lines.push_back(fmt::format("{} finds no path from {} to {}", run_.steps().describe(meeting.step),
                                run_.pod().fabric.describe(from),
                                from == to ? "itself or its host" : run_.pod().fabric.describe(to)));
  }
  return lines;
}

std::vector<std::string> Network::waits() const {
  std::vector<std::string> lines;
  for (int id = 0; id < meetings_.size(); ++id) {
    const Meeting& meeting = meetings_[id];
    if (meeting.arrivals.empty() || meeting.leg != kNone) continue;
    const Arrival& first = meeting.arrivals.front();
    const Party& party = run_.party(meeting.party);
    const auto rank = [&](DeviceId device) { return run_.placement().rank_of(device); };
    std::string awaited;
    if (party.kind == Party::Kind::kChannel) {
      const bool sends = run_.steps().all[first.step].op->has_send();
      awaited = fmt::format("a {} with tag {} on device {}", sends ? "recv" : "send", party.tag,
                            rank(party.members[sends ? 1 : 0]));
    } else {
      std::vector<bool> has_come(run_.rows());
      for (const Arrival& arrival : meeting.arrivals) has_come[arrival.row] = true;
      const auto absent = std::find_if(party.members.begin(), party.members.end(),
                                       [&](DeviceId device) { return !has_come[run_.row_of_device(device)]; });
      awaited = fmt::format("device {} to join", rank(*absent));
    }
    lines.push_back(
        fmt::format("{} waits in {} for {}", describe_row(first.row), run_.steps().describe(first.step), awaited));
  }
  return lines;
}

}  // namespace podsim
