#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/base/notices.h"
#include "engine/sim/time.h"
#include "models/kernels/kernel_cost.h"
#include "models/pod/prepare/addressing.h"
#include "models/pod/prepare/flow_source.h"
#include "models/pod/prepare/traffic_planner.h"
#include "models/pod/result/run_subject.h"

namespace podsim {

using CostId = Id<struct CostTag>;

// What an op's `time`, `wait_share` or `time_scale` makes of it: it takes the measured time, or else `scale` times the
// modelled one. A kernel's measured time is already part of its cost.
struct Timing {
  std::optional<double> measured_s;
  double scale = 1;
  bool only_waits = false;  // It is communication that moves nothing.
};

// One op of a program, with its devices, names, cost and traffic worked out for one pod.
struct ResolvedOp {
  const Op* spec;
  std::optional<OpId> parent;  // The enclosing repeat.
  int position = 0;            // Among its siblings.
  OpId body_end;               // Of a repeat: the op after its body.
  RunsOn runs_on;
  std::optional<NameId> name;                    // Only if some op refers to it.
  std::optional<NameId> freed;                   // Of a free: the allocation's name.
  std::optional<CostId> cost;                    // Of a kernel.
  std::optional<ParticipantMapId> participants;  // Of communication, as is its traffic.
  std::optional<TrafficPlanId> traffic;
  std::optional<OpRunner> runner;
  Timing timing;
  bool async = false;
  bool fence = false;
  bool ends_job = false;  // It follows the last op of a job that another waits for.
  bool is_timed = false;
  std::optional<int> awaited_job;
  std::int64_t bytes = 0;
  Duration wait{};                               // A delay's length, or a transfer's start within its job.
  TimeCategory waits_as = TimeCategory::kDelay;  // Of a timer.
  double executions = 1;                         // On each device that runs it.
  std::vector<NameId> after;

  bool is_repeat() const { return spec->has_repeat(); }
};

// The flows of one op, which are routed only as they start.
struct ResolvedFlows {
  FlowSource source;
  std::optional<Layout> rewired;  // The circuits that a reconfigure has set.
};

// Ops stand in the order of the text: a repeat, then its body. Several jobs follow each other.
struct ResolvedProgram {
  IdVector<OpId, ResolvedOp> ops;
  IdVector<CostId, OpCost> costs;
  int names = 0;
  std::map<OpId, ResolvedFlows> flows;
  std::vector<OpId> job_ends;  // The op after the last of each job.

  std::optional<int> job_of(OpId id) const;

  // The op's field within the program, such as "ops[2].repeat.ops[0]". That of a job's op begins with "jobs[1].".
  std::string field_of(OpId id) const;

  // For messages: its kind, its name and where it comes from.
  std::string describe(OpId id) const;
};

// The op's field in a scenario, or the kind of its collective.
std::string_view kind_of(const Op& op);

// Resolves the jobs' programs if there are any, and otherwise `program`. Errors name their fields.
ResolvedProgram resolve_program(const Program& program, std::span<const PlacedJob> jobs, const Pod& pod,
                                std::int64_t seed, Addressing& addressing, TrafficPlanner& planner, Notices& notices);

}  // namespace podsim
