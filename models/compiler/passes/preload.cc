// Where a loop's matmuls wait for their weights and its collectives leave HBM idle, as in decoding, the weights that
// fit are copied into on-chip memory in the background, and then the cache if it fits too. XLA:
// memory_space_assignment.cc.

#include <algorithm>

#include "models/compiler/actions.h"
#include "models/compiler/passes/passes.h"
#include "models/kernels/kernel_cost.h"

namespace podsim::compiler {
namespace {

double hbm_bytes_of(const Op& op, const DeviceModel& device) {
  Notices unheard;
  return kernel_cost(op, device, unheard).value_or(OpCost()).hbm_bytes;
}

// Both of these mark operands as on the chip while there is room, and return the bytes to load.
double preload_weights(Schedule& schedule, const DeviceModel& device) {
  double loaded = 0;
  for (const TaskId id : schedule.order) {
    Task& task = schedule.tasks[id];
    if (!task.is_projection() || !task.kernel->rhs.is_weights) continue;
    Matmul& matmul = *task.ops.back().mutable_matmul();
    const auto bytes = static_cast<double>(matmul.rhs_bytes());
    const bool waits_for_weights = matmul.flops() / device.reference_peak() < bytes / device.hbm_bandwidth();
    const bool is_gathered =
        std::ranges::any_of(task.needs, [&](TaskId need) { return schedule.tasks[need].root->holds == Op::WEIGHTS; });
    if (!waits_for_weights || is_gathered || loaded + bytes > device.on_chip_memory()) continue;
    matmul.mutable_fused()->set_rhs_on_chip(true);
    loaded += bytes;
  }
  return loaded;
}

double preload_cache(Schedule& schedule, const DeviceModel& device, double room) {
  double loaded = 0;
  for (Task& task : schedule.tasks) {
    if (!task.ops.back().attention().paged()) continue;
    Op served = task.ops.back();
    served.mutable_attention()->set_cache_on_chip(true);
    const double bytes = hbm_bytes_of(task.ops.back(), device) - hbm_bytes_of(served, device);
    if (loaded + bytes > room) continue;
    task.ops.back() = std::move(served);
    loaded += bytes;
  }
  return loaded;
}

}  // namespace

void preload(Schedule& schedule, const DeviceModel& device, bool takes_cache) {
  static const Description kDescription{.name = "preload", .label = "preload"};
  static const Kernel kKernel;
  static const Node kNode;
  const auto is_exposed = [](const Task& task) { return task.is(Collective::ALL_REDUCE); };
  if (std::ranges::none_of(schedule.tasks, is_exposed)) return;
  double loaded = preload_weights(schedule, device);
  if (takes_cache) loaded += preload_cache(schedule, device, device.on_chip_memory() - loaded);
  if (loaded == 0) return;
  Op copy;
  copy.set_async(true);
  copy.mutable_compute()->set_bytes(whole_bytes(loaded));
  copy.mutable_compute()->set_background(true);

  // The copy would only slow the op that reads most from HBM, so it runs from that op's end to its next trip's start.
  const auto reads = [&](TaskId id) { return hbm_bytes_of(schedule.tasks[id].ops.back(), device); };
  const auto heaviest = std::ranges::max_element(schedule.order, {}, reads);
  const TaskId load = schedule.tasks.add(
      {.kernel = &kKernel, .root = &kNode, .description = &kDescription, .ops = {copy}, .is_trailing = true});
  schedule.tasks[*heaviest].needs.push_back(load);
  schedule.order.insert(heaviest + 1, load);
}

}  // namespace podsim::compiler
