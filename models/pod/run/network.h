#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "engine/sim/engine.h"
#include "models/pod/prepare/folded_run.h"
#include "models/pod/run/time_ledger.h"

namespace podsim {

// Exchanges under way: it gathers the members of each, runs its legs, and reroutes it when links die or recover.
class Network {
 public:
  struct Arrival {
    int instance;  // The executor's.
    int row;
    int step;
  };

  Network(const FoldedRun& run, Engine& engine, TimeLedger& times);

  // Taken when an op is issued, so that ops meet in program order even where `after` holds one back.
  std::int64_t take_turn(const FoldedRun::Seat& seat);

  // Returns the meeting, if this was the last member that it waited for.
  std::optional<int> arrive(const FoldedRun::Seat& seat, std::int64_t turn, const Arrival& arrival);

  // Starts the meeting's first or next leg. Returns false if there is none, and then its members stay listed until
  // dismiss().
  bool proceed(int id);
  const std::vector<Arrival>& members(int id) const { return meetings_[id].arrivals; }
  void dismiss(int id);

  void set_outage(int outage);

  std::vector<Outcome::Effort> efforts() const;

  // For a run that cannot go on: a line for each exchange that is cut, or else for each member that waits.
  std::vector<std::string> cuts() const;
  std::vector<std::string> waits() const;

 private:
  struct Meeting {
    std::vector<Arrival> arrivals;
    int party = 0;
    int step = 0;  // The sender's, on a channel.
    const FoldedRun::Route* route = nullptr;
    int phase = 0;
    int leg = kNone;
    ActivityId activity = 0;
    double share_left = 1;  // Of the phase, when its leg began.
    double work = 0;
  };

  void check_agreement(const Arrival& first, const Arrival& next) const;
  Work take_leg(Meeting& meeting);
  void leave_leg(Meeting& meeting, double work_done);
  std::string describe_row(int row) const;

  const FoldedRun& run_;
  Engine& engine_;
  TimeLedger& times_;
  int outage_;
  std::vector<std::int64_t> turns_;
  Slab<Meeting> meetings_;
  std::unordered_map<std::int64_t, int> gathering_;
  std::vector<Outcome::Effort> first_efforts_;  // By leg: of the first step that took it, often the only one.
  std::unordered_map<std::int64_t, double> other_efforts_;
};

}  // namespace podsim
