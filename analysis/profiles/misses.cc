#include "analysis/profiles/misses.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/profiles/roofline.h"
#include "analysis/summary/summary_text.h"
#include "analysis/summary/time_categories.h"
#include "engine/base/quantity.h"

namespace podsim {
namespace {

constexpr double kCloseEnough = 0.1;
constexpr double kNearRoofline = 0.75;

std::string transfer_difference(const DescribedOp& op, double measured, double predicted) {
  if (op.role == DescribedOp::Role::kDone) {
    return measured > predicted ? "overlap: the core waits longer; the transfer is slower, or another device is late"
                                : "overlap: more of the transfer is hidden than predicted";
  }
  if (op.role != DescribedOp::Role::kWork) return "launch: the time to start a transfer is not modelled";
  const Op& action = op.actions.front();
  const auto bytes = static_cast<double>(std::max({action.collective().size(), action.to_host(), action.from_host()}));
  if (bytes == 0 || measured == 0 || predicted == 0) return "cannot tell: it communicates, at an unknown rate";
  return fmt::format("bandwidth: {} move at {}, not {}{}", format_bytes(bytes), format_metric(bytes / measured, "B/s"),
                     format_metric(bytes / predicted, "B/s"),
                     measured > predicted ? ", or another device is late" : "");
}

// A count is blamed only if the time that its difference takes is at least half of the miss.
std::optional<std::string> count_difference(const ProfiledOp& profiled, const OpPrediction& prediction,
                                            const DeviceModel& device) {
  const ProfiledInstruction& counted = profiled.instruction;
  const auto explains = [&](double seconds) { return seconds / (profiled.seconds - prediction.seconds) >= 0.5; };
  if (const double most = profiled.seconds * device.hbm_bandwidth(); prediction.hbm_bytes > most * (1 + kCloseEnough)) {
    return fmt::format("bytes: podsim moves {}, but HBM can move only {} in the measured time",
                       format_bytes(prediction.hbm_bytes), format_bytes(most));
  }
  if (counted.flops > 0 && prediction.flops > 0 &&
      explains(prediction.seconds * (counted.flops / prediction.flops - 1))) {
    return fmt::format("FLOPs: the compiler counts {}, and podsim {}", format_metric(counted.flops, "FLOP"),
                       format_metric(prediction.flops, "FLOP"));
  }
  const bool counts_vmem = counted.text.find("S(") != std::string::npos;  // A memory space other than HBM.
  if (counted.bytes_accessed > 0 && !counts_vmem &&
      explains((counted.bytes_accessed - prediction.hbm_bytes) / device.hbm_bandwidth())) {
    return fmt::format("bytes: the compiler counts {}, and podsim {}", format_bytes(counted.bytes_accessed),
                       format_bytes(prediction.hbm_bytes));
  }
  return std::nullopt;
}

std::string kernel_difference(const ProfiledOp& profiled, const DescribedOp& op, const OpPrediction& prediction,
                              const DeviceModel& device) {
  if (op.actions.front().compute().unknown_work())
    return "cannot tell: only the arrays of this custom kernel are known";
  if (auto counts = count_difference(profiled, prediction, device)) return *counts;
  const double measured = profiled.seconds;
  const Bound bound = what_bounds(prediction.cost, device);
  const std::string_view unit = style_of(static_cast<TimeCategory>(bound)).resource;
  const double roofline = roofline_seconds(op, prediction, device);
  const auto of_roofline = [&](double seconds) { return format_percent(seconds > 0 ? roofline / seconds : 0); };
  if (measured < prediction.seconds && roofline > kNearRoofline * measured && bound != Bound::kMemory &&
      bound != Bound::kMatrix)
    return fmt::format("bound: podsim expects {}, but it runs at {} of its roofline", unit, of_roofline(measured));
  if (const auto layout = layout_trouble(op)) {
    return fmt::format("{}, which may cost {} than predicted", *layout,
                       measured > prediction.seconds ? "more" : "less");
  }
  if (bound == Bound::kOverhead) {
    return fmt::format("fixed costs: a kernel this small takes {}, not {}", format_seconds(measured),
                       format_seconds(prediction.seconds));
  }
  return fmt::format("cannot tell: it reaches {} of its roofline, where podsim expects {}, bound by {}",
                     of_roofline(measured), of_roofline(prediction.seconds), unit);
}

}  // namespace

std::optional<std::string> what_differs(const ProfiledOp& profiled, const DescribedOp& op,
                                        const OpPrediction& prediction, const DeviceModel& device) {
  if (std::abs(prediction.seconds - profiled.seconds) <= kCloseEnough * profiled.seconds) return std::nullopt;
  if (op.needs_lengths) return "needs lengths: they were guessed, and `sequences` gives them";
  if (op.role != DescribedOp::Role::kDone && op.actions.empty()) return "work: podsim gives it no time of its own";
  if (op.role != DescribedOp::Role::kWork || !is_kernel(op.actions.front()))
    return transfer_difference(op, profiled.seconds, prediction.seconds);
  return kernel_difference(profiled, op, prediction, device);
}

}  // namespace podsim
