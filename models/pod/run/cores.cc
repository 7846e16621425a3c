#include "models/pod/run/cores.h"

#include <algorithm>
#include <utility>

#include "engine/base/random.h"
#include "models/pod/prepare/unit_use.h"

namespace podsim {
namespace {

constexpr int kCoresInDevice = static_cast<int>(OpRunner::kDmaEngine) + 1;

DeviceClassId device_with(CoreId id) { return DeviceClassId(id / kCoresInDevice); }

bool is_later(const Cores::Kernel& a, const Cores::Kernel& b) {
  return std::tie(a.ready, a.number) > std::tie(b.ready, b.number);
}

}  // namespace

Cores::Cores(const FoldedPlan& plan, Actor& executor, TimeLedger& times)
    : plan_(plan),
      executor_(executor),
      times_(times),
      cores_(static_cast<std::size_t>(kCoresInDevice) * plan.folding.devices.count()) {}

CoreId Cores::core_of(DeviceClassId device, OpRunner runner) {
  return CoreId(device * kCoresInDevice + static_cast<int>(runner));
}

void Cores::enqueue(DeviceClassId device, const Kernel& kernel) {
  const CoreId id = core_of(device, *plan_.program.ops[kernel.op].runner);
  cores_[id].waiting.push_back(kernel);
  std::push_heap(cores_[id].waiting.begin(), cores_[id].waiting.end(), is_later);
  touched_.push_back(id);
}

void Cores::finish(CoreId id) {
  times_.leave(device_with(id), *cores_[id].doing, executor_.engine().now());
  cores_[id].doing.reset();
  touched_.push_back(id);
}

std::optional<Cores::Started> Cores::start_next() {
  while (!touched_.empty()) {
    const CoreId id = touched_.back();
    touched_.pop_back();
    Core& core = cores_[id];
    if (core.doing || core.waiting.empty()) continue;
    std::pop_heap(core.waiting.begin(), core.waiting.end(), is_later);
    const Kernel kernel = core.waiting.back();
    core.waiting.pop_back();
    start(id, kernel);
    return Started{kernel.issued, kernel.ready < executor_.engine().now(), id};
  }
  return std::nullopt;
}

void Cores::start(CoreId id, const Kernel& kernel) {
  const DeviceClassId device = device_with(id);
  const DeviceModel& model = plan_.pod.device;
  const ResolvedOp& op = plan_.program.ops[kernel.op];
  const OpCost& cost = plan_.program.costs[*op.cost];
  const double alone = model.seconds_alone(cost);
  double latency = cost.latency;
  auto seconds = seconds_by_unit(cost);
  const auto of = [&](Unit unit) -> double& { return seconds[static_cast<int>(unit)]; };
  if (op.runner == OpRunner::kTensorCore) {
    of(Unit::kCore) = cost.core_seconds;
    if (cost.is_measured) std::swap(of(Unit::kHbm), of(Unit::kMeasuredHbm));
  } else if (cost.is_measured) {
    latency = alone;
    seconds = {};
  }
  // Like a collective, a copy in the background takes only the HBM bandwidth that kernels leave.
  const double weight = op.runner == OpRunner::kDmaEngine ? kHbmWeight : 1;
  const double longest = *std::max_element(seconds.begin(), seconds.end()) / weight;
  Core& core = cores_[id];
  std::size_t count = 0;
  for (int unit = 0; unit < kUnits; ++unit) {
    if (seconds[unit] > 0)
      core.demands[count++] = {Folding::resource(device, static_cast<Unit>(unit)), seconds[unit] / longest};
  }
  core.seconds_begun += alone;
  if (!std::exchange(core.has_begun, true) && !cost.is_measured) latency += model.calibration().program_launch();
  if (const double jitter = plan_.options.jitter(); jitter > 0) {
    Random draws(plan_.options.seed(), mix(plan_.folding.devices.representative(device), kernel.number));
    latency += jitter * std::abs(draws.normal()) * alone;
  }
  Engine& engine = executor_.engine();
  core.doing = time_category(cost, model);
  times_.enter(device, *core.doing, engine.now());
  engine.start(to_duration(latency), {longest, std::span(core.demands).first(count)},
               {&executor_, EventTag{EventTag::kOpEnds, kernel.issued}.pack()});
}

double Cores::least_seconds_left(DeviceClassId device) {
  Core& core = cores_[core_of(device, OpRunner::kTensorCore)];
  if (!core.seconds_in_all) {
    core.seconds_in_all = 0;
    for (const OpId id : plan_.op_list(device)) {
      const ResolvedOp& op = plan_.program.ops[id];
      if (op.runner == OpRunner::kTensorCore)
        *core.seconds_in_all += op.executions * plan_.pod.device.seconds_alone(plan_.program.costs[*op.cost]);
    }
  }
  return *core.seconds_in_all - core.seconds_begun;
}

}  // namespace podsim
