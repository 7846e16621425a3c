#include "analysis/profiles/roofline.h"

#include <algorithm>

#include "engine/base/notices.h"

namespace podsim {
namespace {

// An op is far from its roofline, or from its prediction, if it takes this many times as long.
constexpr double kFar = 1.6;

double mxu_peak_for(const DescribedOp& op, const DeviceModel& device) {
  const Op& action = op.actions.front();
  const DataType type = action.has_matmul()           ? action.matmul().dtype()
                        : action.has_convolution()    ? action.convolution().dtype()
                        : action.has_grouped_matmul() ? action.grouped_matmul().dtype()
                                                      : action.attention().dtype();
  Notices told_already;
  return device.matrix_rate(type, DEFAULT, told_already).peak;
}

// By the part of the model that takes longest.
std::string modelled_reason(const DescribedOp& op, const OpPrediction& prediction, const DeviceModel& device) {
  const Op& action = op.actions.front();
  const Compute& compute = action.compute();
  if (compute.sub_tile_bytes() == 0) {  // Parts of tiles cost more than either of these.
    if (compute.gathered()) return "it moves rows one by one";
    if (2 * prediction.cost.latency > prediction.seconds) return "it is too small to hide its fixed costs";
  }
  if (auto layout = layout_trouble(op)) return *layout;
  if (op.idle_cores > 0) return "it runs on one of two cores";
  if (action.has_attention()) return "the softmax, and masked parts of blocks";
  const OpCost& cost = prediction.cost;
  switch (what_bounds(cost, device)) {
    case Bound::kMatrix:
      // Padding is the reason if it costs more than the time in which the MXU idles.
      if (2 * cost.mxu_seconds > prediction.seconds + cost.matmul_flops / mxu_peak_for(op, device))
        return "padding: its sides fill little of the MXU";
      return "the MXU waits for vector work, and between blocks";
    case Bound::kVector: return "the vector unit bounds it";
    case Bound::kOnChip: return "moving data within the core bounds it";
    case Bound::kDma: return "it moves rows one by one";
    case Bound::kOverhead: return "it is too small to hide its fixed costs";
    case Bound::kMemory: break;
  }
  return "it sustains little of HBM's peak";
}

}  // namespace

std::optional<std::string> layout_trouble(const DescribedOp& op) {
  const Op& action = op.actions.front();
  if (action.compute().sub_tile_bytes() > 0) return "layout: it updates parts of tiles";
  if (op.padding > kFar) return "padding: its arrays fill little of their tiles";
  if (action.compute().relaid_bytes() > 0) return "layout: it changes an array's tiling";
  if (op.narrowness > kFar && action.has_compute()) return "layout: its tiles have too few rows to fill a register";
  return std::nullopt;
}

double roofline_seconds(const DescribedOp& op, const OpPrediction& prediction, const DeviceModel& device) {
  if (op.role != DescribedOp::Role::kWork) return 0;
  // Tiles that are read only to be written back are not useful traffic.
  double bytes = prediction.hbm_bytes;
  for (const Op& action : op.actions) bytes -= 2 * static_cast<double>(action.compute().sub_tile_bytes());
  return std::max(prediction.flops > 0 ? prediction.flops / mxu_peak_for(op, device) : 0,
                  std::max(0.0, bytes) / op.padding / device.hbm_bandwidth());
}

std::optional<std::string> why_far_from_roofline(const DescribedOp& op, const OpPrediction& prediction,
                                                 double measured_seconds, const DeviceModel& device) {
  using Role = DescribedOp::Role;
  const double roofline = roofline_seconds(op, prediction, device);
  if (op.needs_lengths || measured_seconds <= kFar * roofline) return std::nullopt;
  if (op.role == Role::kDone) return "an exposed wait";
  if (op.role == Role::kStart || op.actions.empty()) return std::nullopt;
  if (!is_kernel(op.actions.front())) return "exposed communication";
  const bool is_modelled = prediction.seconds > kFar * roofline || measured_seconds < kFar * prediction.seconds;
  return is_modelled ? modelled_reason(op, prediction, device) : "nothing that podsim models";
}

}  // namespace podsim
