#include "models/pod/prepare/given_time.h"

#include <map>

#include "models/pod/prepare/unit_use.h"

namespace podsim {

GivenTime given_time(const FoldedPlan& plan, std::optional<int> job) {
  const ProgramClasses& classes = plan.program_classes;
  std::map<int, double> shares;  // By program class.
  for (const DeviceClassId id : plan.device_classes_of(job)) {
    shares[classes.devices.of[plan.folding.devices.built_representative(id)]] +=
        static_cast<double>(plan.folding.devices.size(id)) / (job ? *plan.jobs[*job].pod : plan.pod).fabric.devices();
  }
  GivenTime given{};
  for (const auto& entry : shares) {
    const double share = entry.second;
    const auto add = [&](const ResolvedOp& op, TimeCategory category, Duration time) {
      given.stated[static_cast<int>(category)] += share * op.executions * to_seconds(time);
    };
    for (const OpId id : classes.op_lists[entry.first]) {
      const ResolvedOp& op = plan.program.ops[id];
      if (job && (plan.program.job_of(id) != job || op.spec == &plan.jobs[*job].wait_for_start)) continue;
      if (op.runner == OpRunner::kTimer) add(op, op.waits_as, op.wait);
      if (!op.cost || (!op.timing.measured_s && !op.spec->compute().unknown_work())) continue;
      const OpCost& cost = plan.program.costs[*op.cost];
      const double seconds = plan.pod.device.seconds_alone(cost);
      if (op.timing.measured_s) {
        add(op, time_category(cost, plan.pod.device), to_duration(seconds));
      } else {
        given.unknown += share * op.executions * seconds;
      }
    }
  }
  return given;
}

}  // namespace podsim
