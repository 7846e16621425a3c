#pragma once

#include <string>
#include <vector>

#include "engine/base/notices.h"
#include "models/pod/prepare/circuits.h"
#include "models/pod/prepare/communicators.h"

namespace podsim {

// What one kind of communication puts on which links, for each byte of its size and each communicator that runs it.
struct TrafficPlan {
  struct Entry {
    CommunicatorId communicator;
    int first_phase;
    int phase_count;
    const std::string* algorithm;
  };

  // Appends to the phases of a set of routes. A dead link changes few, so an equal one of the set before is shared.
  void add(RouteSetId routes, Phase phase);

  const Phase& phase(RouteSetId routes, const Entry& entry, int index) const {
    return phases[places[routes][entry.first_phase + index]];
  }
  bool is_unchanged(RouteSetId routes, const Entry& entry, int index) const {
    return routes > 0 && &phase(routes, entry, index) == &phase(RouteSetId(routes - 1), entry, index);
  }

  std::vector<Entry> entries;
  std::vector<Phase> phases;
  IdVector<RouteSetId, std::vector<int>> places;  // In `phases`.
  double launch = 0;
  double copy_seconds_per_byte = 0;  // In which the array passes through HBM, and no link is busy.
  std::int64_t largest_size = 0;     // Of the ops that use it.
  bool used = false;
  bool runs_alone = true;  // Every op of it is a fence on all devices.
  bool is_one_op = true;   // Each op of it runs all of its entries, which messages do not.
};

// What a phase waits before its bytes move. A member's messages are issued while the first are on their way.
double phase_latency(const Pod& pod, const Phase& phase);

// How long a plan takes on the first set of routes, with all its entries at once and nothing else under way.
struct PlanEstimate {
  double latency = 0;
  double seconds_per_byte = 0;
  double dcn_seconds_per_byte = 0;  // The part of that in which it crosses the data-centre network.

  double seconds(std::int64_t size) const { return latency + seconds_per_byte * static_cast<double>(size); }
};

// With `sees_faults`, links are as slow as at time zero, and a plan that has no path then takes for ever.
PlanEstimate estimate_plan(const Pod& pod, const Circuits& circuits, const TrafficPlan& plan, bool sees_faults);

// Adaptive routing: in each set of routes, rebalances each phase as if all entries ran it at once.
void adapt_routes(const Pod& pod, const Circuits& circuits, TrafficPlan& plan, Notices& notices);

}  // namespace podsim
