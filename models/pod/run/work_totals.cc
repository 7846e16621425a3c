#include "models/pod/run/work_totals.h"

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

}  // namespace

void add_work_totals(const FoldedPlan& plan, RunRecord& record) {
  record.busy_seconds.resize(plan.folding.resources());
  std::pair<double, double> most_work;
  DeviceClassId busiest;
  for (DeviceClassId device; device < plan.folding.devices.count(); ++device) {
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
    if (std::pair(flops, collective_bytes) <= most_work) continue;
    most_work = {flops, collective_bytes};
    busiest = device;
  }
  for (const RunRecord::Traffic& traffic : record.traffic) {
    for (const auto& [resource, load] : traffic.loads) record.busy_seconds[resource] += load * traffic.seconds;
  }
  record.matmul_flops = most_work.first;
  record.collectives = collectives_of(plan, busiest);
}

}  // namespace podsim
