#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/sim/engine.h"
#include "models/pod/prepare/folded_plan.h"
#include "models/pod/run/event_tag.h"
#include "models/pod/run/time_ledger.h"
#include "models/pod/run/transit.h"

namespace podsim {

// Communication under way. A rendezvous gathers the participants of one collective or message, runs its phases one
// after another, and is rerouted when links die or recover.
class RendezvousTable {
 public:
  using Participant = FoldedCommunicators::Participant;
  struct Arrival {
    IssuedOpId issued;
    DeviceClassId device;
    OpId op;
  };

  // The executor is told when each part of a phase ends.
  RendezvousTable(const FoldedPlan& plan, Actor& executor, TimeLedger& times, RouteSetId routes);

  // Taken when an op is issued, so that ops meet in program order even where `after` holds one back.
  std::int64_t next_sequence_number(const Participant& participant);

  // Returns the rendezvous, if this was the last participant that it waited for.
  std::optional<RendezvousId> arrive(const Participant& participant, std::int64_t sequence_number,
                                     const Arrival& arrival);

  // Returns whether the phase has ended with that.
  bool end_part(RendezvousId id, bool was_in_hbm) { return table_[id].transit.end_part(was_in_hbm); }

  // Starts the first or next phase. Returns false if there is none, and then the arrivals stay listed until dismiss().
  bool proceed(RendezvousId id);
  const std::vector<Arrival>& arrivals(RendezvousId id) const { return table_[id].arrivals; }
  Duration began(RendezvousId id) const { return table_[id].began; }
  void dismiss(RendezvousId id);

  void reroute(RouteSetId routes);

  std::vector<RunRecord::Traffic> traffic() const;

  // For a run that cannot go on: a line for each communication that has no path, or for each that lacks a participant.
  std::vector<std::string> cuts() const;
  std::vector<std::string> waits() const;

 private:
  struct Rendezvous {
    std::vector<Arrival> arrivals;
    CommunicatorClassId communicator;
    OpId op;  // The sender's, on a channel.
    const FoldedTraffic::PhaseList* phases = nullptr;
    Duration began{};
    int phases_done = 0;
    std::optional<FoldedPhaseId> running;
    Transit transit;  // Of the running phase.
  };
  struct WorkDone {
    OpId op;
    FoldedPhaseId phase;
    double link_seconds = 0;
    double hbm_seconds = 0;
  };

  Duration now() const { return executor_.engine().now(); }
  const FoldedPhase& running_phase(const Rendezvous& rendezvous) const {
    return plan_.traffic.phases()[*rendezvous.running];
  }
  void check_agreement(const Arrival& first, const Arrival& next) const;
  double time_scale(const Rendezvous& rendezvous) const { return plan_.program.ops[rendezvous.op].timing.scale; }
  TimeCategory category_of(const Rendezvous& rendezvous) const;
  Work begin_phase(Rendezvous& rendezvous);
  WorkDone& work_done(const Rendezvous& rendezvous);
  void leave_phase(Rendezvous& rendezvous, double seconds_done);
  std::string describe(DeviceClassId device) const;
  std::string describe_absent(const Rendezvous& rendezvous) const;

  const FoldedPlan& plan_;
  Actor& executor_;
  TimeLedger& times_;
  RouteSetId routes_;
  IdVector<SequenceCounterId, std::int64_t> counters_;
  Slab<RendezvousId, Rendezvous> table_;
  std::unordered_map<std::int64_t, RendezvousId> incomplete_;  // By communicator class and sequence number.
  IdVector<FoldedPhaseId, WorkDone> first_work_;  // Of the first op that ran each phase, which is often the only one.
  std::unordered_map<std::int64_t, WorkDone> other_work_;
  IdVector<FoldedPhaseId, std::vector<Demand>> held_demands_;  // Of phases with a `most_rate`, once they have run.
};

}  // namespace podsim
