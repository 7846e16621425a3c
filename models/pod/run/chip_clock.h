#pragma once

#include <vector>

#include "engine/sim/time.h"
#include "topology/graph/faults.h"

namespace podsim {

// A clock that runs as fast as a chip does. By it, the work of a slow or stalled chip takes as long as a healthy one's.
// The chip must not be dead for good.
class ChipClock {
 public:
  ChipClock() = default;  // Of a healthy chip.
  explicit ChipClock(const Faults::History& faults);

  Duration reading_at(Duration time) const {
    return stretches_.empty() ? time : Duration(static_cast<Duration::rep>(exact_reading_at(time)));
  }

  // The first time at which it has that reading.
  Duration time_of(Duration reading) const { return stretches_.empty() ? reading : slow_time_of(reading); }

  // How long work takes from `start`, if it takes a healthy chip so many seconds.
  Duration time_for(double seconds, Duration start) const {
    return stretches_.empty() || seconds == 0 ? to_duration(seconds) : slow_time_for(seconds, start);
  }

 private:
  using Picoseconds = long double;
  struct Stretch {
    Duration start;
    Picoseconds reading;  // At its start.
    double speed;
  };

  Picoseconds exact_reading_at(Duration time) const;
  Picoseconds exact_time_of(Picoseconds reading) const;
  Duration slow_time_of(Duration reading) const;
  Duration slow_time_for(double seconds, Duration start) const;

  std::vector<Stretch> stretches_;
};

}  // namespace podsim
