#include "models/pod/run/chip_clock.h"

#include <algorithm>
#include <set>

namespace podsim {

ChipClock::ChipClock(const Faults::History& faults) {
  std::set<Duration> changes = {Duration::zero()};
  for (const Faults::Interval& fault : faults) changes.insert({fault.from, fault.until});
  changes.erase(Duration::max());
  for (const Duration time : changes) {
    const Duration reading = stretches_.empty() ? time : stretches_.back().reading_at(time);
    stretches_.push_back({time, reading, Faults::factor_at(faults, time)});
  }
}

Duration ChipClock::slow_reading_at(Duration time) const {
  return std::prev(std::ranges::upper_bound(stretches_, time, {}, &Stretch::start))->reading_at(time);
}

Duration ChipClock::slow_time_of(Duration reading) const {
  if (reading == Duration::zero()) return reading;
  const Stretch& stretch = *std::prev(std::ranges::lower_bound(stretches_, reading, {}, &Stretch::reading));
  const long double picoseconds = (reading - stretch.reading).count() / stretch.speed;
  if (picoseconds > (kTimeLimit - stretch.start).count()) refuse_long_run();
  Duration time = stretch.start + Duration(static_cast<Duration::rep>(picoseconds));
  while (stretch.reading_at(time) < reading) ++time;
  return time;
}

}  // namespace podsim
