#include "models/pod/run/step_log.h"

#include <algorithm>
#include <utility>

namespace podsim {

StepLog::StepLog(const FoldedPlan& plan, RunObserver& observer)
    : observer_(observer),
      hbm_rate_(plan.pod.device.calibration().hbm_efficiency()),
      totals_(plan.folding.devices.count()),
      memory_(plan.program, totals_, &observer),
      devices_(totals_.size()) {}

void StepLog::follow(DeviceClassId id, const SpareHbm& hbm, const ChipClock& clock) {
  devices_[id].hbm = &hbm;
  devices_[id].clock = &clock;
}

void StepLog::add(Duration now, DeviceClassId id, const Entry& entry) {
  constexpr std::size_t kFewestToBook = 64;
  std::vector<Entry>& entries = devices_[id].entries;
  if (entries.size() >= kFewestToBook && entries.size() == entries.capacity()) {  // In a long bin they would pile up.
    book_until(now, id);
    entries.reserve(2 * entries.size());
  }
  entries.push_back(entry);
}

void StepLog::set_load(Duration now, ResourceId resource, double load) {
  catch_up(now);
  observer_.set_load(now, resource, load);
}

void StepLog::close(Duration end) {
  catch_up(end);
  report_bin(end);
  memory_.close(end);
}

void StepLog::report_bins_before(Duration now) {
  observer_.will_reach(now);
  while ((bin_end_ = observer_.end_of_bin(bin_start_)) < now) report_bin(bin_end_);
}

void StepLog::report_bin(Duration end) {
  const double seconds = to_seconds(end - bin_start_);
  for (DeviceClassId id; id < devices_.end_id(); ++id) {
    Device& device = devices_[id];
    book_until(end, id);
    const double served = device.hbm->served_by(device.clock->reading_at(end), device.look);
    device.busy[static_cast<int>(Unit::kHbm)] += (served - std::exchange(device.served, served)) * hbm_rate_;
    for (int unit = 0; unit < kUnits && seconds > 0; ++unit)
      observer_.set_load(bin_start_, Folding::resource(id, static_cast<Unit>(unit)), device.busy[unit] / seconds);
    device.busy = {};
  }
  bin_start_ = end;
}

void StepLog::book_until(Duration time, DeviceClassId id) {
  Device& device = devices_[id];
  const Duration reading = device.clock->reading_at(time);
  auto entry = device.entries.begin();
  for (; entry != device.entries.end(); ++entry) {
    const Step& step = *entry->step;
    if (step.kind == Step::Kind::kMemory) {
      if (entry->start > time) break;
      for (const OpId op : step.memory_ops) memory_.book(id, op, entry->start);
      continue;
    }
    const Duration done = std::clamp(reading - entry->start, Duration::zero(), entry->work);
    const double share = to_seconds(done - device.booked) / to_seconds(entry->work);
    for (int unit = 0; unit < kUnits; ++unit) device.busy[unit] += share * step.busy[unit];
    device.booked = done < entry->work ? done : Duration::zero();
    if (done < entry->work) break;
  }
  device.entries.erase(device.entries.begin(), entry);
}

}  // namespace podsim
