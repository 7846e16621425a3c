#include "models/pod/prepare/given_time.h"

#include "models/pod/prepare/unit_use.h"

namespace podsim {

GivenTime given_time(const FoldedPlan& plan, std::optional<int> job) {
  const ProgramClasses& classes = plan.program_classes;
  std::vector<double> shares(classes.op_lists.size());
  for (DeviceClassId id; id < plan.folding.devices.count(); ++id) {
    shares[classes.devices.of[plan.folding.devices.built_representative(id)]] +=
        static_cast<double>(plan.folding.devices.size(id)) / (job ? *plan.jobs[*job].pod : plan.pod).fabric.devices();
  }
  GivenTime given{};
  for (std::size_t i = 0; i < shares.size(); ++i) {
    const auto add = [&](const ResolvedOp& op, TimeCategory category, Duration time) {
      given.stated[static_cast<int>(category)] += shares[i] * op.executions * to_seconds(time);
    };
    for (const OpId id : classes.op_lists[i]) {
      const ResolvedOp& op = plan.program.ops[id];
      if (job && (plan.program.job_of(id) != job || op.spec == &plan.jobs[*job].wait_for_start)) continue;
      if (op.runner == OpRunner::kTimer) add(op, op.waits_as, op.wait);
      if (!op.cost || (!op.timing.measured_s && !op.spec->compute().unknown_work())) continue;
      const OpCost& cost = plan.program.costs[*op.cost];
      const double seconds = plan.pod.device.seconds_alone(cost);
      if (op.timing.measured_s) add(op, time_category(cost, plan.pod.device), to_duration(seconds));
      if (!op.timing.measured_s) given.unknown += shares[i] * op.executions * seconds;
    }
  }
  return given;
}

}  // namespace podsim
