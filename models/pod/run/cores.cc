#include "models/pod/run/cores.h"

#include <algorithm>
#include <utility>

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
  const ResolvedOp& op = plan_.program.ops[kernel.op];
  const KernelRun run(plan_, op);
  const auto& seconds = run.seconds;
  // Like a collective, a copy in the background takes only the HBM bandwidth that kernels leave.
  const double weight = op.runner == OpRunner::kDmaEngine ? kHbmWeight : 1;
  const double longest = *std::max_element(seconds.begin(), seconds.end()) / weight;
  Core& core = cores_[id];
  std::size_t count = 0;
  for (int unit = 0; unit < kUnits; ++unit) {
    if (seconds[unit] > 0)
      core.demands[count++] = {Folding::resource(device, static_cast<Unit>(unit)), seconds[unit] / longest};
  }
  core.seconds_begun += run.alone;
  const bool is_first = !std::exchange(core.has_begun, true);
  if (is_first) core.jitter = Jitter(plan_, device, *op.runner);
  const double latency =
      run.latency + (is_first ? run.launch : 0) + core.jitter.next(plan_.options.jitter()) * run.alone;
  Engine& engine = executor_.engine();
  core.doing = run.category;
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
