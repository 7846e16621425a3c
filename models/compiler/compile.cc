#include "models/compiler/compile.h"

#include <algorithm>

#include <cmath>
#include <unordered_map>

#include "models/compiler/actions.h"
#include "models/compiler/emit.h"
#include "models/compiler/passes/passes.h"
#include "models/program/ops.h"

namespace podsim::compiler {
namespace {

constexpr double kMiB = 1 << 20;

// If prefetches and fragmentation push the peak back over the limit, rematerialisation tries again with a target that
// is lower by this share of HBM. XLA's scheduler likewise runs again with 0.9 times its limit, which is two such tries.
constexpr double kShareLessForEachTry = 0.05;
constexpr int kMostTries = 9;

// In optimised modules, most temporary arrays up to about this size lie in VMEM, and few that are larger.
double resident_bytes(const DeviceModel& device) {
  constexpr double kShareOfACore = 1.0 / 8;
  const bool has_vmem = !device.ideal() && device.chip().has_on_chip_bandwidth();
  return has_vmem ? kShareOfACore * device.on_chip_memory() / device.cores() : 0;
}

// Copies to the host, sends and in-place sums have no reader in their trip, so it need not wait for them.
void mark_trailing_tasks(Schedule& schedule) {
  const std::vector<bool> is_read = schedule.which_are_read();
  for (TaskId id; id < schedule.tasks.end_id(); ++id) {
    Task& task = schedule.tasks[id];
    task.is_trailing = task.is_async() && !is_read[id] && task.kernel->writes.hbm == 0;
  }
}

// Whether the core stands still during a transfer.
bool blocks(const Task& task, const Options& options) {
  const Op& op = task.ops.back();
  const bool is_serial = op.has_collective() ? options.xla.blocks(op.collective().kind())
                                             : task.is_transfer() && !options.xla.hides_latency;
  const bool loads = task.is_prefetch() && (task.root->holds == Op::WEIGHTS || !task.is(Collective::ALL_GATHER));
  return is_serial || (loads && !options.prefetch) || (task.root->crosses_slices && !options.overlap_dcn);
}

void overlap(const Graph& graph, RegionId region, const DeviceModel& device, const Options& options, double room,
             Schedule& schedule) {
  mark_trailing_tasks(schedule);
  hide_latency(schedule, room, !options.xla.offloads_gathers);
  if (options.collective_matmul) form_collective_matmuls(schedule, options.xla.collective_matmul_mib * kMiB);
  if (options.prefetch && graph.regions[region].trips > 1) {
    pipeline_reloads(graph, schedule, options.pipelines_reloads, options.xla.pipelines_gathers);
    preload(schedule, device, options.preload_cache);
  }
  if (!options.xla.offloads_gathers) drive_gathers(schedule);
}

using Schedules = IdVector<RegionId, Schedule>;

Schedules first_order(const Graph& graph, const IdVector<RegionId, std::vector<Kernel>>& kernels,
                      const DeviceModel& device, const Options& options) {
  Schedules schedules;
  for (RegionId region; region < kernels.end_id(); ++region) {
    Schedule& own = schedules[schedules.add(list_tasks(graph, kernels[region], device))];
    if (graph.is_compiled) continue;
    for (Task& task : own.tasks) {
      if (blocks(task, options)) task.ops.back().clear_async();
    }
    schedule_for_memory(graph, region, own);
    end_offloads(own);
  }
  return schedules;
}

// Gathers start early only while their results fit in `room`.
Program finish(const Graph& graph, Schedules schedules, const DeviceModel& device, const Options& options,
               double room) {
  for (RegionId region; region < schedules.end_id() && !graph.is_compiled; ++region)
    overlap(graph, region, device, options, room, schedules[region]);
  Program program = emit(graph, std::move(schedules));
  if (!device.ideal()) pack_heap(program);
  return program;
}

// A trip frees all that it allocates.
double peak_of(const Ops& ops) {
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

Options options_of(const Stack& stack, const Chip& chip) {
  return {.overlap_dcn = stack.overlap_dcn(),
          .xla = xla_settings_of(stack, chip),
          .pipelines_reloads = stack.pipeline_reloads(),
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
  const bool stands_for_xla = !graph.is_compiled && !device.ideal() && options.fuse;
  if (stands_for_xla) {
    hoist_casts(graph);
    pad_kernel_arrays(graph);
  }
  const IdVector<RegionId, std::vector<Kernel>> kernels = form_kernels(graph, options.fuse, resident_bytes(device));
  Program best = finish(graph, first_order(graph, kernels, device, options), device, options, HUGE_VAL);
  const double capacity = std::min(static_cast<double>(device.hbm_capacity()), options.xla.hbm_mib * kMiB);
  const double share_scheduled_in = options.xla.scheduler_percent / 100;
  const bool has_lower_limit = options.xla.scheduler_percent < XlaSettings::kUsualSchedulerPercent;
  const int tries = std::min(kMostTries, 1 + 2 * static_cast<int>(options.xla.scheduler_reruns));
  for (int attempt = 0; attempt < tries && stands_for_xla; ++attempt) {
    if (peak_of(best.ops()) <= capacity * (has_lower_limit && attempt == 0 ? share_scheduled_in : 1)) break;
    Schedules schedules = first_order(graph, kernels, device, options);
    const double limit = (1 - kShareLessForEachTry * attempt) * capacity;
    const double peak = rematerialise(graph, schedules, limit);
    // A step that cannot fit keeps its overlap, so that its time is near that on a larger chip.
    const double room = peak <= capacity ? std::max(0.0, share_scheduled_in * limit - peak) : HUGE_VAL;
    Program tight = finish(graph, std::move(schedules), device, options, room);
    if (peak_bytes(tight) < peak_bytes(best)) best = std::move(tight);
    if (peak > limit) break;
  }
  return best;
}

Program compile(Graph graph, const DeviceModel& device, const Stack& stack) {
  return compile(std::move(graph), device, options_of(stack, device.chip()));
}

std::int64_t peak_bytes(const Program& program) { return whole_bytes(peak_of(program.ops())); }

}  // namespace podsim::compiler
