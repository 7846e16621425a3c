#pragma once

#include <numeric>

#include "engine/base/check.h"
#include "models/pod/result/run_record.h"

namespace podsim {

// Splits each device's time by category. Categories nest and overlap, so each is counted in and out.
class TimeLedger {
 public:
  explicit TimeLedger(IdVector<DeviceClassId, RunRecord::Device>& totals) : totals_(totals), open_(totals.size()) {}

  void enter(DeviceClassId device, TimeCategory category, Duration now) { change(device, category, 1, now); }
  void leave(DeviceClassId device, TimeCategory category, Duration now) { change(device, category, -1, now); }

  void change(DeviceClassId device, TimeCategory category, int by, Duration now) {
    Open& open = open_[device];
    for (int first = 0; now > open.since && first < kTimeCategories; ++first) {
      if (open.depth[first] == 0) continue;
      totals_[device].time_in[first] += now - open.since;
      break;
    }
    open.since = now;
    open.depth[static_cast<int>(category)] += by;
  }

  // What is left of a run of this length is idle.
  void close(Duration length) {
    for (RunRecord::Device& total : totals_) {
      const Duration booked = std::accumulate(total.time_in.begin(), total.time_in.end(), Duration::zero());
      check_invariant(booked <= length, "a device books no more time than the run took");
      total.time_in[static_cast<int>(TimeCategory::kIdle)] = length - booked;
    }
  }

 private:
  struct Open {
    std::array<int, kTimeCategories> depth{};
    Duration since{};
  };

  IdVector<DeviceClassId, RunRecord::Device>& totals_;
  IdVector<DeviceClassId, Open> open_;
};

}  // namespace podsim
