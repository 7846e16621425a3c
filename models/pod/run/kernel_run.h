#pragma once

#include <array>
#include <boost/random/normal_distribution.hpp>
#include <cmath>
#include <cstdint>

#include "engine/base/hash.h"
#include "models/pod/prepare/folded_plan.h"
#include "models/pod/prepare/unit_use.h"

namespace podsim {

// What a kernel asks of its device: it waits a latency, and then keeps each unit busy for so long.
struct KernelRun {
  KernelRun(const FoldedPlan& plan, const ResolvedOp& op) {
    const OpCost& cost = plan.program.costs[op.cost.value_or(CostId())];
    alone = plan.pod.device.seconds_alone(cost);
    latency = cost.latency;
    launch = cost.is_measured ? 0 : plan.pod.device.calibration().program_launch();
    category = time_category(cost, plan.pod.device);
    seconds = seconds_by_unit(cost);
    if (op.runner == OpRunner::kTensorCore) {
      on(Unit::kCore) = cost.core_seconds;
      if (cost.is_measured) std::swap(on(Unit::kHbm), on(Unit::kMeasuredHbm));
    } else if (cost.is_measured) {
      latency = alone;
      seconds = {};
    }
  }

  double& on(Unit unit) { return seconds[static_cast<int>(unit)]; }

  double alone;
  double latency;
  double launch;  // More latency, if it is the first on its core.
  TimeCategory category;
  std::array<double, kUnits> seconds;
};

// The share of its time by which each kernel of one core is late. It depends only on the kernel's place in the core's
// turn.
class Jitter {
 public:
  using result_type = std::uint64_t;  // NOLINT(readability-identifier-naming): it is a generator of bits.

  Jitter() = default;
  Jitter(const FoldedPlan& plan, DeviceClassId device, OpRunner core)
      : key_(mix(mix(mix(0, plan.options.seed()), plan.folding.devices.representative(device)),
                 static_cast<int>(core))) {}

  double next(double scale) { return scale > 0 ? scale * std::abs(boost::random::normal_distribution<>()(*this)) : 0; }

  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return UINT64_MAX; }
  result_type operator()() { return mix(key_, drawn_++); }

 private:
  std::uint64_t key_ = 0;
  std::uint64_t drawn_ = 0;
};

}  // namespace podsim
