#include "models/pod/prepare/folded_plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/quantity.h"
#include "models/pod/prepare/colouring.h"
#include "models/pod/prepare/slices_to_build.h"
#include "models/pod/prepare/unit_use.h"

namespace podsim {
namespace {

// Some minutes of work.
constexpr double kMostExecutions = 1e9;

// A lower bound on any device's executions, from the ops that all devices run.
double executions_on_every_device(const google::protobuf::RepeatedPtrField<Op>& ops) {
  double count = 0;
  for (const Op& op : ops) {
    if (!op.devices().empty() || !op.where().empty() || op.has_transfer()) continue;
    count += 1 + static_cast<double>(op.repeat().times()) * executions_on_every_device(op.repeat().ops());
  }
  return count;
}

// How many classes of devices run each op list.
std::vector<int> runners_of_op_lists(const FoldedPlan& plan) {
  std::vector<int> counts(plan.program_classes.op_lists.size());
  for (DeviceClassId id; id < plan.folding.devices.count(); ++id)
    ++counts[plan.program_classes.devices.of[plan.folding.devices.built_representative(id)]];
  return counts;
}

double count_executions(const FoldedPlan& plan) {
  const std::vector<int> runners = runners_of_op_lists(plan);
  double count = 0;
  for (std::size_t i = 0; i < runners.size(); ++i) {
    for (const OpId op : plan.program_classes.op_lists[i]) count += runners[i] * plan.program.ops[op].executions;
  }
  return count;
}

// A repeat in which every op is async issues all of its trips at once.
void check_bursts(const ResolvedProgram& program) {
  for (OpId id; id < program.ops.end_id(); ++id) {
    const Repeat& repeat = program.ops[id].spec->repeat();
    if (program.ops[id].executions == 0 || static_cast<double>(repeat.times()) * repeat.ops_size() <= kMostOpsUnderWay)
      continue;
    const auto body = std::span(program.ops).subspan(id + 1, program.ops[id].body_end - id - 1);
    const auto is_async_on_all = [&](const ResolvedOp& op) {
      return op.async && op.runs_on == program.ops[id].runs_on;
    };
    if (std::ranges::all_of(body, is_async_on_all)) refuse_ops_under_way(program.field_of(OpId(id + 1)));
  }
}

void check_executions(double count, int distinct_devices) {
  if (count <= kMostExecutions) return;
  throw InputError("",
                   fmt::format("the run would execute {:.3g} ops on {} distinct devices, past the limit of {:g}", count,
                               distinct_devices, kMostExecutions),
                   "repeat fewer times; jitter, faults and `fold: false` make more devices distinct");
}

// Flows are routed only as they start. Each transfer is an op of its own, so a program of nothing else has nothing to
// fold but its idle devices.
bool has_nothing_to_fold(const FoldedPlan& plan) {
  if (!plan.program.flows.empty()) return true;
  const auto& ops = plan.program.ops;
  return std::ssize(ops) >= plan.pod.fabric.devices() &&
         std::all_of(ops.begin(), ops.end(), [](const ResolvedOp& op) { return op.spec->has_transfer(); });
}

OpFacts facts_of(const FoldedPlan& plan, OpId id) {
  const ResolvedOp& op = plan.program.ops[id];
  const Op& spec = *op.spec;
  OpFacts facts{.origin = spec.origin(),
                .source = spec.source(),
                .kind = kind_of(spec),
                .runner = op.runner,
                .executions = op.executions,
                .bytes = static_cast<double>(op.bytes)};
  facts.job = plan.program.job_of(id);
  facts.label = spec.has_label() ? spec.label() : spec.has_name() ? spec.name() : facts.kind;
  if (op.waits_as != TimeCategory::kDelay || spec.has_flows())
    facts.bound_by = TimeCategory::kIci;                // It stands for any network.
  if (op.awaited_job && op.awaited_job == facts.job) {  // A server's steps.
    facts.runner = OpRunner::kTensorCore;
    facts.bound_by = TimeCategory::kMemory;
  }
  if (op.cost) {
    const OpCost& cost = plan.program.costs[*op.cost];
    const auto seconds = seconds_by_unit(cost);
    facts.bound_by = time_category(cost, plan.pod.device);
    facts.matmul_flops = cost.matmul_flops;
    facts.bytes = cost.hbm_bytes;
    facts.mxu_seconds = cost.mxu_seconds;
    facts.hbm_seconds = cost.hbm_seconds;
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

void refuse_ops_under_way(const std::string& field) {
  throw InputError(field,
                   fmt::format("the run passes the limit of {} ops under way at once", format_count(kMostOpsUnderWay)),
                   "let each trip of a repeat wait for the one before");
}

FoldedPlan::FoldedPlan(const Pod& pod, const Placement& placement, const Program& source,
                       std::span<const PlacedJob> jobs, const RunOptions& options, Notices& notices)
    : pod(pod), placement(placement), source(source), jobs(jobs), options(options) {
  const Fabric& fabric = pod.fabric;
  if (!options.fold() || options.jitter() > 0)  // No need to build a large system to know.
    check_executions(executions_on_every_device(source.ops()) * fabric.devices(), fabric.devices());

  const BuiltSlices slices =
      jobs.empty() ? slices_to_build(pod, placement, source, options) : BuiltSlices::every_one(fabric.slices());
  std::optional<Pod> renumbered;
  if (slices.left_out() > 0 && !pod.faults.empty()) renumbered = with_faults_in(slices, pod);
  const Pod& built = renumbered ? *renumbered : pod;
  Communicators unfolded;
  Addressing addressing(built, placement, source, slices.count(), unfolded);
  TrafficPlanner planner(built, options.routing(), slices.count(), unfolded, algorithm_names);
  program = resolve_program(source, jobs, pod, options.seed(), addressing, planner, notices);
  check_bursts(program);
  planner.finish(notices);
  const int devices = slices.count() * fabric.devices_per_slice();
  program_classes = ProgramClasses(program, addressing.device_sets(), devices);

  Symmetry symmetry =
      options.fold() && !has_nothing_to_fold(*this)
          ? refine_colours(initial_colouring(built, unfolded, planner, program_classes.devices, options.jitter() > 0))
          : Symmetry::none(devices, slices.count() * fabric.links_per_slice(), unfolded.all().end_id());
  folding = {{std::move(symmetry.devices), slices}, {std::move(symmetry.links), slices}};
  executions = count_executions(*this);
  check_executions(executions, folding.devices.count());

  communicators = FoldedCommunicators(unfolded, symmetry.communicators, folding);
  traffic = FoldedTraffic(built, unfolded, planner, symmetry.communicators, program_classes.devices, folding);
}

std::vector<DeviceClassId> FoldedPlan::device_classes_of(std::optional<int> job) const {
  std::vector<DeviceClassId> classes;
  for (DeviceClassId id; !job && id < folding.devices.count(); ++id) classes.push_back(id);
  for (int rank = 0; job && rank < jobs[*job].placement.devices(); ++rank)
    classes.push_back(folding.devices.class_of(jobs[*job].placement.device_of(rank)));
  std::ranges::sort(classes);
  classes.erase(std::unique(classes.begin(), classes.end()), classes.end());
  return classes;
}

RunSubject FoldedPlan::subject() const {
  return {pod,
          placement,
          folding,
          source.yield(),
          jobs,
          program.ops.end_id(),
          [this](OpId id) { return facts_of(*this, id); }};
}

}  // namespace podsim
