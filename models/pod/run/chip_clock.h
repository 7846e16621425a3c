#pragma once

#include <vector>

#include "engine/sim/time.h"
#include "topology/graph/faults.h"

namespace podsim {

// A clock that runs as fast as a chip does. By it, the work of a slow or stalled chip takes as long as a healthy one's.
class ChipClock {
 public:
  ChipClock() = default;  // Of a healthy chip.
  explicit ChipClock(const Faults::History& faults);

  Duration reading_at(Duration time) const { return stretches_.empty() ? time : slow_reading_at(time); }

  // The first time at which it has that reading. The chip must not be dead for good.
  Duration time_of(Duration reading) const { return stretches_.empty() ? reading : slow_time_of(reading); }

 private:
  struct Stretch {
    Duration start;
    Duration reading;  // At its start.
    long double speed;

    Duration reading_at(Duration time) const {
      return reading + Duration(static_cast<Duration::rep>(speed * (time - start).count()));
    }
  };

  Duration slow_reading_at(Duration time) const;
  Duration slow_time_of(Duration reading) const;

  std::vector<Stretch> stretches_;
};

}  // namespace podsim
