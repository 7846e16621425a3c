#include "models/pod/run/chip_clock.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace podsim {

ChipClock::ChipClock(const Faults::History& faults) {
  std::set<Duration> changes = {Duration::zero()};
  for (const Faults::Interval& fault : faults) changes.insert({fault.from, fault.until});
  changes.erase(Duration::max());
  for (const Duration time : changes) {
    const Picoseconds reading = stretches_.empty() ? 0 : exact_reading_at(time);
    stretches_.push_back({time, reading, Faults::factor_at(faults, time)});
  }
}

ChipClock::Picoseconds ChipClock::exact_reading_at(Duration time) const {
  const Stretch& stretch = *std::prev(std::ranges::upper_bound(stretches_, time, {}, &Stretch::start));
  return stretch.reading + static_cast<Picoseconds>((time - stretch.start).count()) * stretch.speed;
}

ChipClock::Picoseconds ChipClock::exact_time_of(Picoseconds reading) const {
  if (reading == 0) return 0;
  const Stretch& stretch = *std::prev(std::ranges::lower_bound(stretches_, reading, {}, &Stretch::reading));
  const Picoseconds time = stretch.start.count() + (reading - stretch.reading) / stretch.speed;
  if (time > kTimeLimit.count()) refuse_long_run();
  return time;
}

Duration ChipClock::slow_time_of(Duration reading) const {
  Duration time(static_cast<Duration::rep>(exact_time_of(reading.count())));
  while (reading_at(time) < reading) ++time;
  return time;
}

Duration ChipClock::slow_time_for(double seconds, Duration start) const {
  return std::max(Duration(std::llrint(exact_time_of(exact_reading_at(start) + 1e12 * seconds))), start) - start;
}

}  // namespace podsim
