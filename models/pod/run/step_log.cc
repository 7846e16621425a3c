#include "models/pod/run/step_log.h"

#include <algorithm>
#include <utility>

namespace podsim {

StepLog::StepLog(const FoldedPlan& plan, RunObserver& observer)
    : observer_(observer),
      hbm_rate_(plan.pod.device.calibration().hbm_efficiency()),
      totals_(plan.folding.devices.count()),
      memory_(plan.program, totals_, &observer) {}

void StepLog::add(Duration now, DeviceClassId id, const Step& step, Duration time) {
  constexpr std::size_t kFewestToPlay = 64;
  std::vector<Entry>& entries = devices_[id].entries;
  if (entries.size() >= kFewestToPlay && entries.size() == entries.capacity()) {  // A bin may be as long as the run.
    play(id, now);
    entries.reserve(2 * entries.size());
  }
  entries.push_back({&step, time});
}

void StepLog::set_load(Duration now, ResourceId resource, double load) {
  catch_up(now);
  observer_.set_load(now, resource, load);
}

void StepLog::close(Duration end) {
  catch_up(end);
  tell_bin(end);
  memory_.close(end);
}

void StepLog::tell_bins_before(Duration now) {
  observer_.will_reach(now);
  while ((bin_end_ = observer_.end_of_bin(bin_start_)) < now) tell_bin(bin_end_);
}

void StepLog::tell_bin(Duration end) {
  const double seconds = to_seconds(end - bin_start_);
  for (DeviceClassId id; id < devices_.end_id(); ++id) {
    Device& device = devices_[id];
    play(id, end);
    const double served = device.hbm->served_by(device.clock->reading_at(end));
    device.busy[static_cast<int>(Unit::kHbm)] += (served - std::exchange(device.served, served)) * hbm_rate_;
    for (int unit = 0; unit < kUnits && seconds > 0; ++unit)
      observer_.set_load(bin_start_, Folding::resource(id, static_cast<Unit>(unit)), device.busy[unit] / seconds);
    device.busy = {};
  }
  bin_start_ = end;
}

void StepLog::play(DeviceClassId id, Duration until) {
  Device& device = devices_[id];
  const Duration reading = device.clock->reading_at(until);
  auto entry = device.entries.begin();
  for (; entry != device.entries.end(); ++entry) {
    const Step& step = *entry->step;
    if (step.kind == Step::Kind::kMemory) {
      if (entry->time > until) break;
      for (const OpId op : step.memory_ops) memory_.book(id, op, entry->time);
      continue;
    }
    const Duration done = std::clamp(reading - entry->time, Duration::zero(), step.work);
    const double share = to_seconds(done - device.played) / to_seconds(step.work);
    for (int unit = 0; unit < kUnits; ++unit) device.busy[unit] += share * step.busy[unit];
    device.played = done < step.work ? done : Duration::zero();
    if (done < step.work) break;
  }
  device.entries.erase(device.entries.begin(), entry);
}

}  // namespace podsim
