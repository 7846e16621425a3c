#include "models/kernels/kernel_cost.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/quantity.h"
#include "models/kernels/kernels.h"

namespace podsim {
namespace {

OpCost modelled_cost(const Op& op, const DeviceModel& device, Notices& notices) {
  switch (op.action_case()) {
    case Op::kMatmul: return matmul_cost(op.matmul(), device, notices);
    case Op::kConvolution: return convolution_cost(op.convolution(), device, notices);
    case Op::kGroupedMatmul: return grouped_matmul_cost(op.grouped_matmul(), device, notices);
    case Op::kAttention: return attention_cost(op.attention(), device, notices);
    case Op::kRecurrence: return recurrence_cost(op.recurrence(), device, notices);
    case Op::kLookup: return lookup_cost(op.lookup(), device);
    default: return vector_cost(op.compute(), device, notices);
  }
}

// The op takes exactly `seconds`. Each unit is busy for as long as the model says, if that fits.
OpCost with_measured_time(OpCost cost, double seconds, const DeviceModel& device, Notices& notices) {
  if (cost.matmul_flops > seconds * device.highest_peak())
    notices.warn("impossible_time",
                 fmt::format("some ops are given a `time` in which {} could not do their FLOPs", device.chip().name()));
  const Calibration& calibration = device.calibration();
  cost.is_measured = true;
  cost.latency = 0;
  // An op that names no work is taken for a matmul, as most of a step is.
  if (device.seconds_alone(cost) == 0) cost.mxu_seconds = seconds;
  cost.core_seconds = seconds;
  cost.mxu_seconds = std::min(cost.mxu_seconds, seconds * calibration.mxu_efficiency());
  cost.vpu_seconds = std::min(cost.vpu_seconds, seconds * calibration.vpu_efficiency());
  cost.hbm_seconds = std::min(cost.hbm_seconds, seconds * calibration.hbm_efficiency());
  for (double* part :
       {&cost.lookup_seconds, &cost.own_seconds, &cost.on_chip_seconds, &cost.dma_seconds, &cost.fixed_seconds})
    *part = std::min(*part, seconds);
  cost.weight_wait_seconds = std::min(cost.weight_wait_seconds, cost.mxu_seconds);
  return cost;
}

}  // namespace

void warn_unless_blocks_fit(std::string_view kernel, double bytes, const DeviceModel& device, Notices& notices) {
  const double room = device.kernel_memory();
  if (room <= 0 || bytes <= room) return;
  const std::string limit = room == device.scoped_memory()
                                ? "--xla_tpu_scoped_vmem_limit_kib allows"
                                : fmt::format("the on-chip memory of a core of {} holds", device.chip().name());
  notices.warn(kBlocksExceedVmem,
               fmt::format("the blocks of {} need {}, and {} {}; they are costed as if they fit, but such a kernel "
                           "would not compile",
                           kernel, format_bytes(bytes), limit, format_bytes(room)));
}

bool is_kernel(const Op& op) {
  return op.has_matmul() || op.has_convolution() || op.has_grouped_matmul() || op.has_attention() || op.has_compute() ||
         op.has_recurrence() || op.has_lookup();
}

std::optional<OpCost> kernel_cost(const Op& op, const DeviceModel& device, Notices& notices) {
  if (!is_kernel(op)) {
    if (!op.has_time() || op.has_collective() || op.has_to_host() || op.has_from_host()) return std::nullopt;
    throw InputError("", "only a kernel, a collective or a host copy can have a measured `time`",
                     "leave it out; to wait that long, use `delay`");
  }
  const OpCost cost = modelled_cost(op, device, notices);
  return op.has_time() ? with_measured_time(cost, op.time(), device, notices) : cost;
}

Bound what_bounds(const OpCost& cost, const DeviceModel& device) {
  const Calibration& calibration = device.calibration();
  const double mxu = cost.mxu_seconds / calibration.mxu_efficiency();
  const bool loads_weights = 2 * cost.weight_wait_seconds > cost.mxu_seconds;
  std::pair longest(cost.vpu_seconds / calibration.vpu_efficiency(), Bound::kVector);
  if (!loads_weights && mxu > 0 && mxu >= longest.first) longest = {mxu, Bound::kMatrix};
  const auto consider = [&](double seconds, Bound bound) {
    if (seconds > longest.first) longest = {seconds, bound};
  };
  consider(cost.on_chip_seconds + (loads_weights ? mxu : 0), Bound::kOnChip);
  consider(cost.dma_seconds, Bound::kDma);
  const double memory = std::max(cost.hbm_seconds / calibration.hbm_efficiency(), cost.lookup_seconds);
  if (memory >= cost.own_seconds) consider(memory, Bound::kMemory);
  consider(cost.fixed_seconds, Bound::kOverhead);
  return longest.second;
}

}  // namespace podsim
