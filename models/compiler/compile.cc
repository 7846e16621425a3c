#include "models/compiler/compile.h"

#include <algorithm>
#include <unordered_map>

#include "models/compiler/actions.h"
#include "models/compiler/emit.h"
#include "models/compiler/passes/passes.h"

namespace podsim::compiler {
namespace {

// The share of HBM that gathered weights may take before they are needed.
constexpr double kPrefetchShare = 1.0 / 32;

// In optimised modules, most temporary arrays up to about this size lie in VMEM, and few that are larger.
double resident_bytes(const DeviceModel& device) {
  constexpr double kShareOfACore = 1.0 / 8;
  const bool has_vmem = !device.ideal() && device.chip().has_on_chip_bandwidth();
  return has_vmem ? kShareOfACore * device.on_chip_memory() / device.cores() : 0;
}

// Copies to the host, sends, and sums in place have no reader in their trip, which therefore need not wait for them.
void mark_trailing_tasks(Schedule& schedule) {
  std::vector<bool> is_read(schedule.tasks.size());
  for (const Task& task : schedule.tasks) {
    for (const TaskId need : task.needs) is_read[need] = true;
  }
  for (TaskId id; id < schedule.tasks.end_id(); ++id) {
    Task& task = schedule.tasks[id];
    task.is_trailing = task.is_async() && !is_read[id] && task.kernel->writes.hbm == 0;
  }
}

// Whether the core stands still during a transfer.
bool blocks(const Task& task, const Options& options) {
  const bool reduces = task.is(Collective::ALL_REDUCE) || task.is(Collective::REDUCE_SCATTER);
  const bool loads = task.is_prefetch() && (task.root->holds == Op::WEIGHTS || !task.is(Collective::ALL_GATHER));
  return (loads && !options.prefetch) || (reduces && !options.overlap_reductions) ||
         (task.root->crosses_slices && !options.overlap_dcn);
}

void run_task_passes(const Graph& graph, RegionId region, const DeviceModel& device, const Options& options,
                     Schedule& schedule) {
  for (Task& task : schedule.tasks) {
    if (blocks(task, options)) task.ops.back().clear_async();
  }
  schedule_for_memory(graph, region, schedule);
  mark_trailing_tasks(schedule);
  hide_latency(schedule, kPrefetchShare * static_cast<double>(device.hbm_capacity()));
  if (options.collective_matmul) form_collective_matmuls(schedule);
  if (options.prefetch && graph.regions[region].trips > 1) {
    pipeline_reloads(graph, schedule);
    preload(schedule, device, options.preload_cache);
  }
  if (options.unhidden_share > 0) add_late_waits(schedule, options.unhidden_share);
}

// A trip frees all that it allocates.
double peak_of(const google::protobuf::RepeatedPtrField<Op>& ops) {
  std::unordered_map<std::string_view, double> sizes;
  double held = 0;
  double peak = 0;
  for (const Op& op : ops) {
    if (op.has_allocate() && !op.on_host()) held += sizes[op.name()] = static_cast<double>(op.allocate());
    if (op.has_free()) held -= sizes[op.free()];
    peak = std::max(peak, held + (op.repeat().times() > 0 ? peak_of(op.repeat().ops()) : 0));
  }
  return peak;
}

}  // namespace

Options options_of(const Stack& stack) {
  return {.overlap_dcn = stack.overlap_dcn(),
          .overlap_reductions = stack.overlap_reductions(),
          .unhidden_share = stack.unhidden_share(),
          .fuse = stack.fuse()};
}

void simplify(Graph& graph) {
  narrow_gathers(graph);
  merge_equal_collectives(graph);
  add_before_summing(graph);
  combine_sums(graph);
}

Program compile(Graph graph, const DeviceModel& device, const Options& options) {
  if (!graph.is_compiled) simplify(graph);
  const IdVector<RegionId, std::vector<Kernel>> kernels = form_kernels(graph, options.fuse, resident_bytes(device));
  IdVector<RegionId, Schedule> schedules;
  for (RegionId region; region < kernels.end_id(); ++region) {
    schedules.add(list_tasks(graph, kernels[region], device));
    if (!graph.is_compiled) run_task_passes(graph, region, device, options, schedules[region]);
  }
  return emit(graph, std::move(schedules));
}

std::int64_t peak_bytes(const Program& program) { return whole_bytes(peak_of(program.ops())); }

void warn_near_the_limit(const Program& program, const DeviceModel& device, Notices& notices) {
  constexpr double kLeast = 0.95;
  constexpr double kMost = 1.15;
  if (device.ideal() || std::ranges::count(program.ops(), Op::GRADIENTS, &Op::holds) == 0) return;
  const double share = static_cast<double>(peak_bytes(program)) / static_cast<double>(device.hbm_capacity());
  if (share < kLeast || share > kMost) return;
  notices.warn("near_hbm_limit",
               "the peak is so near HBM's limit that XLA's own rematerialisation decides whether the step fits, and "
               "may slow it");
}

}  // namespace podsim::compiler
