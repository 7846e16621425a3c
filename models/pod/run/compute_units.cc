#include "models/pod/run/compute_units.h"

#include <algorithm>
#include <utility>

#include "engine/base/random.h"
#include "models/pod/run/event_tag.h"

namespace podsim {
namespace {

enum CoreOfRow : std::uint8_t { kTensorCore, kSparseCores, kDmaEngine, kCoresInRow };

bool is_later(const ComputeUnits::Job& a, const ComputeUnits::Job& b) {
  return std::tie(a.ready, a.number) > std::tie(b.ready, b.number);
}

std::array<double, kUnits> seconds_by_unit(const OpCost& cost) {
  return {cost.mxu_seconds, cost.vpu_seconds, cost.hbm_seconds, cost.lookup_seconds};
}

// Of this many draws from a standard normal.
double expected_maximum(int count) {
  constexpr int kStepsPerUnit = 16;
  double mean = 0;
  for (int i = -8 * kStepsPerUnit; count > 1 && i <= 8 * kStepsPerUnit; ++i) {
    const double x = static_cast<double>(i) / kStepsPerUnit;
    const double density = std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi);
    mean += x * count * density * std::pow(std::erfc(-x / std::numbers::sqrt2) / 2, count - 1) / kStepsPerUnit;
  }
  return mean;
}

}  // namespace

State what_bounds(const OpCost& cost, const Calibration& calibration) {
  const double matrix = cost.mxu_seconds / calibration.mxu_efficiency();
  const double vector = cost.vpu_seconds / calibration.vpu_efficiency();
  const double memory = std::max(cost.hbm_seconds / calibration.hbm_efficiency(), cost.lookup_seconds);
  if (matrix > 0 && matrix >= vector && matrix >= memory) return State::kMatrix;
  return vector >= memory ? State::kVector : State::kMemory;
}

ComputeUnits::ComputeUnits(const FoldedRun& run, Engine& engine, TimeLedger& times)
    : run_(run),
      engine_(engine),
      times_(times),
      lag_(run.pod().device.calibration().slice_spread() * expected_maximum(run.slices_in_step())),
      cores_(static_cast<std::size_t>(kCoresInRow) * run.rows()) {}

int ComputeUnits::core_of(int row, const Step& step) const {
  if (step.op->has_lookup() && run_.pod().device.chip().sparse_cores() > 0) return row * kCoresInRow + kSparseCores;
  return row * kCoresInRow + (step.op->compute().background() ? kDmaEngine : kTensorCore);
}

void ComputeUnits::enqueue(int row, const Job& job) {
  const int id = core_of(row, run_.steps().all[job.step]);
  cores_[id].waiting.push_back(job);
  std::push_heap(cores_[id].waiting.begin(), cores_[id].waiting.end(), is_later);
  touched_.push_back(id);
}

void ComputeUnits::finish(int core) {
  times_.leave(core / kCoresInRow, *cores_[core].doing, engine_.now());
  cores_[core].doing.reset();
  touched_.push_back(core);
}

std::optional<ComputeUnits::Started> ComputeUnits::start_next() {
  while (!touched_.empty()) {
    const int id = touched_.back();
    touched_.pop_back();
    Core& core = cores_[id];
    if (core.doing || core.waiting.empty()) continue;
    std::pop_heap(core.waiting.begin(), core.waiting.end(), is_later);
    const Job job = core.waiting.back();
    core.waiting.pop_back();
    start(id, job);
    return Started{job.instance, job.ready < engine_.now(), id};
  }
  return std::nullopt;
}

void ComputeUnits::start(int id, const Job& job) {
  const int row = id / kCoresInRow;
  const DeviceModel& device = run_.pod().device;
  const OpCost& cost = run_.steps().costs[run_.steps().all[job.step].cost];
  const auto seconds = seconds_by_unit(cost);
  const double longest = *std::max_element(seconds.begin(), seconds.end());
  Core& core = cores_[id];
  std::size_t count = 0;
  for (int unit = 0; unit < kUnits; ++unit) {
    if (seconds[unit] > 0)
      core.demands[count++] = {FoldedRun::resource(row, static_cast<Unit>(unit)), seconds[unit] / longest};
  }
  const double alone = device.seconds_alone(cost);
  core.seconds_begun += alone;
  double latency = cost.latency + lag_ * alone;
  if (!std::exchange(core.has_begun, true) && !run_.steps().all[job.step].op->compute().has_time())
    latency += device.calibration().program_launch();
  if (const double jitter = run_.options().jitter(); jitter > 0) {
    Random draws(run_.options().seed(), mix(run_.device_of_row(row), job.number));
    latency += jitter * std::abs(draws.normal()) * alone;
  }
  core.doing = what_bounds(cost, device.calibration());
  times_.enter(row, *core.doing, engine_.now());
  engine_.start(to_duration(latency), {longest, std::span(core.demands).first(count)},
                EventTag{EventTag::kOpEnds, job.instance}.pack());
}

double ComputeUnits::least_seconds_left(int row) {
  const int id = row * kCoresInRow + kTensorCore;
  Core& core = cores_[id];
  if (!core.seconds_in_all) {
    core.seconds_in_all = 0;
    for (const int index : run_.script(row)) {
      const Step& step = run_.steps().all[index];
      if (step.cost != kNone && core_of(row, step) == id)
        *core.seconds_in_all += step.executions * run_.pod().device.seconds_alone(run_.steps().costs[step.cost]);
    }
  }
  return *core.seconds_in_all - core.seconds_begun;
}

void ComputeUnits::add_busy_seconds(std::vector<double>& by_resource) const {
  for (int row = 0; row < run_.rows(); ++row) {
    for (const int id : run_.script(row)) {
      const Step& step = run_.steps().all[id];
      if (step.cost == kNone) continue;
      const auto seconds = seconds_by_unit(run_.steps().costs[step.cost]);
      for (int unit = 0; unit < kUnits; ++unit) {
        by_resource[FoldedRun::resource(row, static_cast<Unit>(unit))] += step.executions * seconds[unit];
      }
    }
  }
}

}  // namespace podsim
