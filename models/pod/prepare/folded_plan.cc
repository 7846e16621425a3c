#include "models/pod/prepare/folded_plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "models/pod/prepare/colouring.h"
#include "models/pod/prepare/unit_use.h"

namespace podsim {
namespace {

// Some minutes of work.
constexpr double kMostExecutions = 1e9;

int slices_to_build(const FoldedPlan& plan) {
  const bool alike = plan.pod.fabric.slices() > 1 && plan.options.fold() && plan.options.jitter() == 0 &&
                     plan.pod.faults.empty() && treats_slices_alike(plan.source, plan.placement);
  return alike ? 1 : plan.pod.fabric.slices();
}

// What every device executes, whoever else runs what.
double executions_on_every_device(const google::protobuf::RepeatedPtrField<Op>& ops) {
  double count = 0;
  for (const Op& op : ops) {
    if (!op.devices().empty() || !op.where().empty() || op.has_transfer()) continue;
    count += 1 + static_cast<double>(op.repeat().times()) * executions_on_every_device(op.repeat().ops());
  }
  return count;
}

double count_executions(const FoldedPlan& plan) {
  const ProgramClasses& classes = plan.program_classes;
  std::vector<int> device_classes(classes.op_lists.size());
  for (DeviceClassId id; id < plan.folding.devices.count(); ++id)
    ++device_classes[classes.devices.of[plan.folding.devices.representative(id)]];
  double count = 0;
  for (std::size_t i = 0; i < classes.op_lists.size(); ++i) {
    for (const OpId op : classes.op_lists[i]) count += device_classes[i] * plan.program.ops[op].executions;
  }
  return count;
}

void check_executions(double count, int distinct_devices) {
  if (count <= kMostExecutions) return;
  throw InputError("",
                   fmt::format("the run would execute {:.3g} ops on {} distinct devices, past the limit of {:g}", count,
                               distinct_devices, kMostExecutions),
                   "repeat fewer times; jitter, faults and `fold: false` make more devices distinct");
}

// Each transfer is an op of its own, so a program of nothing else has nothing to fold but its idle devices.
bool is_all_transfers(const FoldedPlan& plan) {
  const auto& ops = plan.program.ops;
  return std::ssize(ops) >= plan.pod.fabric.devices() &&
         std::all_of(ops.begin(), ops.end(), [](const ResolvedOp& op) { return op.spec->has_transfer(); });
}

OpFacts facts_of(const FoldedPlan& plan, const ResolvedOp& op) {
  const Op& spec = *op.spec;
  OpFacts facts{.origin = spec.origin(),
                .source = spec.source(),
                .kind = kind_of(spec),
                .runner = op.runner,
                .executions = op.executions,
                .bytes = static_cast<double>(op.bytes)};
  facts.label = spec.has_label() ? spec.label() : spec.has_name() ? spec.name() : facts.kind;
  if (op.waits_as != TimeCategory::kDelay) facts.bound_by = TimeCategory::kIci;  // It stands for any network.
  if (op.cost) {
    const OpCost& cost = plan.program.costs[*op.cost];
    const auto seconds = seconds_by_unit(cost);
    facts.bound_by = time_category(cost, plan.pod.device);
    facts.matmul_flops = cost.matmul_flops;
    facts.bytes = cost.hbm_bytes;
    facts.least_seconds = *std::max_element(seconds.begin(), seconds.end());
  }
  if (op.traffic) {
    const CommunicatorClassId first = plan.communicators.participants(*op.participants).front().communicator;
    facts.bound_by = TimeCategory::kIci;
    facts.algorithm = *plan.traffic.phase_list(*op.traffic, first).algorithm;
    facts.group_size = plan.communicators.classes()[first].first.size();
  }
  return facts;
}

}  // namespace

FoldedPlan::FoldedPlan(const Pod& pod, const Placement& placement, const Program& source, const RunOptions& options,
                       Warnings& warnings)
    : pod(pod), placement(placement), source(source), options(options) {
  const Fabric& fabric = pod.fabric;
  if (!options.fold() || options.jitter() > 0)  // No need to build a large system to know.
    check_executions(executions_on_every_device(source.ops()) * fabric.devices(), fabric.devices());

  const int slices = slices_to_build(*this);
  Communicators unfolded;
  Addressing addressing(pod, placement, source, slices, unfolded);
  TrafficPlanner planner(pod, options.routing(), slices, unfolded, algorithm_names);
  program = resolve_program(source, pod.device, addressing, planner, warnings);
  program_classes = ProgramClasses(program, addressing.device_sets(), slices * fabric.devices_per_slice());

  Symmetry symmetry =
      options.fold() && !is_all_transfers(*this)
          ? refine_colours(initial_colouring(pod, unfolded, planner, program_classes.devices, options.jitter() > 0))
          : Symmetry::none(fabric.devices(), slices * fabric.links_per_slice(), unfolded.all().end_id());
  const int copies = fabric.slices() / slices;
  folding = {{std::move(symmetry.devices), copies}, {std::move(symmetry.links), copies}};
  executions = count_executions(*this);
  check_executions(executions, folding.devices.count());

  communicators = FoldedCommunicators(unfolded, symmetry.communicators, folding);
  traffic = FoldedTraffic(pod, unfolded, planner, symmetry.communicators, folding);
}

RunSubject FoldedPlan::subject() const {
  return {pod, placement, folding, source.yield(), program.ops.end_id(), [this](OpId id) {
            return facts_of(*this, program.ops[id]);
          }};
}

}  // namespace podsim
