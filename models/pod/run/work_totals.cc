#include "models/pod/run/work_totals.h"

#include <algorithm>
#include <map>
#include <set>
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

void add_totals(const FoldedPlan& plan, RunRecord& record) {
  std::pair<double, double> most_work;
  std::optional<DeviceClassId> busiest;
  for (const DeviceClassId device : record.device_classes) {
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

void add_work_totals(const FoldedPlan& plan, RunRecord& record) {
  record.device_classes = plan.device_classes_of(std::nullopt);
  for (LinkClassId id; id < plan.folding.links.count(); ++id) record.link_classes.push_back(id);
  record.busy_seconds.resize(plan.folding.resources());
  add_totals(plan, record);
}

JobRecords::JobRecords(const FoldedPlan& plan, const RunRecord& whole) : plan_(plan), whole_(whole) {
  own_.devices.resize(whole.devices.size());
  own_.busy_seconds.resize(plan.folding.resources());
}

const RunRecord& JobRecords::of(int job) {
  const auto [start, end] = whole_.job_times[job];
  const Duration delay = to_duration(plan_.jobs[job].wait_for_start.delay());
  own_.time = end - start;
  own_.device_classes = plan_.device_classes_of(job);
  for (const DeviceClassId id : own_.device_classes) {
    auto& time_in = (own_.devices[id] = whole_.devices[id]).time_in;
    time_in[static_cast<int>(TimeCategory::kDelay)] -= delay;
    time_in[static_cast<int>(TimeCategory::kIdle)] -= whole_.time - delay - own_.time;
    std::fill_n(&own_.busy_seconds[Folding::resource(id, Unit::kMxu)], kUnits, 0);
  }
  const auto job_of = [&](const RunRecord::Traffic& traffic) { return plan_.program.job_of(traffic.op); };
  const auto traffic = std::ranges::equal_range(whole_.traffic, std::optional(job), {}, job_of);
  own_.traffic.assign(traffic.begin(), traffic.end());
  std::set<LinkClassId> links;
  for (const RunRecord::Traffic& own : traffic) {
    for (const Demand& demand : own.loads) {
      own_.busy_seconds[demand.resource] = 0;
      if (const auto link = plan_.folding.link_class_at(demand.resource)) links.insert(*link);
    }
  }
  own_.link_classes.assign(links.begin(), links.end());
  own_.flow_seconds.clear();
  if (job < std::ssize(whole_.flow_seconds)) own_.flow_seconds = {whole_.flow_seconds[job]};
  add_totals(plan_, own_);
  return own_;
}

}  // namespace podsim
