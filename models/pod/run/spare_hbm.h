#pragma once

#include <boost/container/small_vector.hpp>

#include "engine/sim/time.h"
#include "models/pod/run/event_tag.h"

namespace podsim {

// The bandwidth that one device's kernels leave of its HBM, and the phases that share it equally. Kernels are added
// ahead of the clock, and the phases' work is worked out only when it is asked for. Times are by the chip's own clock.
class SpareHbm {
 public:
  struct Look;

  void add_kernel(Duration from, Duration to, double share) { kernels_.push_back({from, to, 1 - share}); }

  // `seconds` is what it would take with all of the bandwidth. It counts as `weight` phases.
  void add_phase(RendezvousId id, Duration start, double seconds, double weight) {
    phases_.push_back({start, seconds / weight, weight, id});
    added_ += seconds;
  }

  std::size_t phases() const { return phases_.size(); }
  std::size_t kernels() const { return kernels_.size(); }

  // All kernels and phases that start before `now` must have been added.
  void catch_up(Duration now);

  // Call catch_up() first. Kernels and phases that are yet to be added can only make the end later.
  Duration earliest_end(RendezvousId id);

  // The seconds of all the bandwidth that phases have had by `time`, which is not before the last catch_up(). It works
  // on the caller's copy of the phases, so that looking changes no rounding, and the next look goes on from this one.
  double served_by(Duration time, Look& last) const;

 private:
  struct Kernel {
    Duration from;
    Duration to;
    double spare;
  };
  struct Phase {
    Duration start;
    double left;  // In seconds of all the bandwidth, for each unit of its weight.
    double weight;
    RendezvousId id;
  };

  using Phases = boost::container::small_vector<Phase, 4>;

  // Goes on from `now` until `limit`, or until the phase `awaited` ends. Returns when it stopped.
  Duration serve(Phases& phases, Duration now, Duration limit, RendezvousId awaited) const;

  Duration now_{};
  double added_ = 0;
  Phases phases_;
  boost::container::small_vector<Kernel, 10> kernels_;
};

struct SpareHbm::Look {
  Duration time{};
  double added = 0;
  Phases phases;
};

}  // namespace podsim
