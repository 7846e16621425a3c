#include "models/pod/run/work_totals.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "models/pod/prepare/unit_use.h"

namespace podsim {
namespace {

const FoldedCommunicators::Participant* collective_participant(const FoldedPlan& plan, const ResolvedOp& op,
                                                               DeviceClassId device) {
  // A collective whose time was measured is only a wait, and has no participants.
  const bool is_simulated = op.spec->has_collective() && op.participants && op.executions > 0;
  return is_simulated ? plan.communicators.find(*op.participants, device) : nullptr;
}

std::vector<RunRecord::Collectives> collectives_of(const FoldedPlan& plan, DeviceClassId device) {
  std::vector<RunRecord::Collectives> totals;
  std::map<std::tuple<std::string_view, int, std::string_view>, std::pair<double, double>> counts_and_bytes;
  for (const OpId id : plan.op_list(device)) {
    const ResolvedOp& op = plan.program.ops[id];
    const auto* participant = collective_participant(plan, op, device);
    if (participant == nullptr) continue;
    auto& [count, bytes] =
        counts_and_bytes[{kind_of(*op.spec), plan.communicators.classes()[participant->communicator].first.size(),
                          *plan.traffic.phase_list(*op.traffic, participant->communicator).algorithm}];
    count += op.executions;
    bytes += op.executions * static_cast<double>(op.bytes);
  }
  for (const auto& [key, total] : counts_and_bytes) {
    const auto& [kind, group_size, algorithm] = key;
    totals.push_back({std::string(kind), group_size, std::string(algorithm), total.first, total.second});
  }
  return totals;
}

bool is_in_job(const FoldedPlan& plan, DeviceClassId device, int job) {
  return plan.jobs[job].placement.holds(plan.folding.devices.representative(device));
}

void add_totals(const FoldedPlan& plan, std::optional<int> job, RunRecord& record) {
  record.busy_seconds.resize(plan.folding.resources());
  std::pair<double, double> most_work;
  std::optional<DeviceClassId> busiest;
  for (DeviceClassId device; device < plan.folding.devices.count(); ++device) {
    if (job && !is_in_job(plan, device, *job)) continue;
    double flops = 0;
    double collective_bytes = 0;
    for (const OpId id : plan.op_list(device)) {
      const ResolvedOp& op = plan.program.ops[id];
      if (collective_participant(plan, op, device) != nullptr)
        collective_bytes += op.executions * static_cast<double>(op.bytes);
      if (!op.cost) continue;
      flops += op.executions * plan.program.costs[*op.cost].matmul_flops;
      const auto seconds = seconds_by_unit(plan.program.costs[*op.cost]);
      for (int unit = 0; unit < kUnits; ++unit)
        record.busy_seconds[Folding::resource(device, static_cast<Unit>(unit))] += op.executions * seconds[unit];
    }
    if (busiest && std::pair(flops, collective_bytes) <= most_work) continue;
    most_work = {flops, collective_bytes};
    busiest = device;
  }
  for (const RunRecord::Traffic& traffic : record.traffic) {
    for (const auto& [resource, load] : traffic.loads) record.busy_seconds[resource] += load * traffic.seconds;
  }
  record.matmul_flops = most_work.first;
  if (busiest) record.collectives = collectives_of(plan, *busiest);
}

}  // namespace

void add_work_totals(const FoldedPlan& plan, RunRecord& record) { add_totals(plan, std::nullopt, record); }

RunRecord record_of_job(const FoldedPlan& plan, const RunRecord& whole, int job) {
  const auto [start, end] = whole.job_times[job];
  const Duration delay = to_duration(plan.jobs[job].wait_for_start.delay());
  RunRecord own{.time = end - start, .devices = IdVector<DeviceClassId, RunRecord::Device>(whole.devices.size())};
  for (DeviceClassId id; id < whole.devices.end_id(); ++id) {
    if (!is_in_job(plan, id, job)) continue;
    auto& time_in = (own.devices[id] = whole.devices[id]).time_in;
    time_in[static_cast<int>(TimeCategory::kDelay)] -= delay;
    time_in[static_cast<int>(TimeCategory::kIdle)] -= whole.time - delay - own.time;
  }
  std::ranges::copy_if(whole.traffic, std::back_inserter(own.traffic),
                       [&](const RunRecord::Traffic& traffic) { return plan.program.job_of(traffic.op) == job; });
  if (job < std::ssize(whole.flow_seconds)) own.flow_seconds = {whole.flow_seconds[job]};
  add_totals(plan, job, own);
  return own;
}

}  // namespace podsim
