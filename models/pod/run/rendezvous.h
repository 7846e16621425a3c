#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/sim/engine.h"
#include "models/pod/prepare/folded_plan.h"
#include "models/pod/result/observer.h"
#include "models/pod/run/event_tag.h"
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

  // What a phase does to its members' own devices.
  class Members {
   public:
    virtual ~Members() = default;

    // A phase of this kind begins for them with a `change` of 1, and ends with -1.
    virtual void count_phase(std::span<const Arrival> arrivals, TimeCategory category, int change) = 0;

    // After the latency, each device's HBM has this much work of its own. Returns how many end_part()s will tell of it.
    virtual int start_in_hbm(RendezvousId id, Duration latency, Work work) = 0;
  };

  // The executor is told when a phase has crossed its links.
  RendezvousTable(const FoldedPlan& plan, Actor& executor, Members& members, RouteSetId routes);

  // Taken when an op is issued, so that ops meet in program order even where `after` holds one back.
  std::int64_t next_sequence_number(const Participant& participant);

  // Returns the rendezvous, if this was the last participant that it waited for. That begins at the latest `time`,
  // and has that arrival's cause.
  std::optional<RendezvousId> arrive(const Participant& participant, std::int64_t sequence_number,
                                     const Arrival& arrival, Duration time, Cause cause);

  // Returns whether the phase has ended with that.
  bool end_part(RendezvousId id, bool was_in_hbm) { return table_[id].transit.end_part(was_in_hbm); }

  // Starts the first or next phase. Returns false if there is none, and then the arrivals stay listed until dismiss().
  bool proceed(RendezvousId id);
  const std::vector<Arrival>& arrivals(RendezvousId id) const { return table_[id].arrivals; }
  Duration began(RendezvousId id) const { return table_[id].began; }
  Cause cause(RendezvousId id) const { return table_[id].cause; }
  std::span<const Demand> in_hbm(RendezvousId id) const { return running_phase(table_[id]).in_hbm.demands; }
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
    Cause cause;
    int awaited = 0;
    int phases_done = 0;
    std::optional<FoldedPhaseId> running;
    Transit transit;  // Of the running phase.
  };
  // Those of one communicator that lack a participant, by their sequence numbers from `first` on.
  struct Incomplete {
    struct Slot {
      std::optional<RendezvousId> id;
      bool is_complete = false;
    };
    std::vector<Slot> slots;
    std::int64_t first = 0;
    std::size_t complete = 0;  // So many of the first slots are.
  };
  struct WorkDone {
    OpId op;
    FoldedPhaseId phase;
    double link_seconds = 0;
    double hbm_seconds = 0;
  };

  const FoldedPhase& running_phase(const Rendezvous& rendezvous) const {
    return plan_.traffic.phases()[*rendezvous.running];
  }
  FoldedPhaseId due_phase(const Rendezvous& rendezvous) const {
    return plan_.traffic.phase_of(*rendezvous.phases, rendezvous.phases_done, routes_);
  }
  RendezvousId join(CommunicatorClassId communicator, std::int64_t sequence_number);
  void complete(CommunicatorClassId communicator, std::int64_t sequence_number);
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
  Members& members_;
  RouteSetId routes_;
  IdVector<SequenceCounterId, std::int64_t> counters_;
  Slab<RendezvousId, Rendezvous> table_;
  IdVector<CommunicatorClassId, Incomplete> incomplete_;  // Empty unless some communicator awaits several arrivals.
  IdVector<FoldedPhaseId, WorkDone> first_work_;  // Of the first op that ran each phase, which is often the only one.
  std::unordered_map<std::int64_t, WorkDone> other_work_;
  IdVector<FoldedPhaseId, std::vector<Demand>> held_demands_;  // Of phases with a `most_rate`, once they have run.
};

}  // namespace podsim
