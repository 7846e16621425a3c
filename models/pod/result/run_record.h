#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "engine/sim/time.h"
#include "models/pod/folding.h"
#include "models/pod/result/time_category.h"
#include "models/program/program.pb.h"

namespace podsim {

using MemoryByContent = std::array<std::int64_t, Op::Content_ARRAYSIZE>;

// What came of a run.
struct RunRecord {
  struct Device {
    std::array<Duration, kTimeCategories> time_in{};
    std::int64_t hbm_peak = 0;
    MemoryByContent at_peak{};
  };
  // An op worked for this long, in all, at these loads.
  struct Traffic {
    OpId op;
    double seconds;
    std::span<const Demand> loads;
  };
  struct Collectives {
    std::string kind;
    int group_size;
    std::string algorithm;
    double count = 0;
    double bytes = 0;
  };

  Duration time{};
  std::int64_t events = 0;
  IdVector<DeviceClassId, Device> devices;
  IdVector<ResourceId, double> busy_seconds;  // At the nominal rate.
  std::vector<Traffic> traffic;               // In the order of the ops.

  // Of the device with the most matmul FLOPs; among equals, with the most collective bytes.
  double matmul_flops = 0;
  std::vector<Collectives> collectives;

  double mean_busy_seconds(const Folding& folding, Unit unit) const {
    double seconds = 0;
    int count = 0;
    for (DeviceClassId id; id < folding.devices.count(); ++id) {
      seconds += folding.devices.size(id) * busy_seconds[Folding::resource(id, unit)];
      count += folding.devices.size(id);
    }
    return seconds / count;
  }
};

}  // namespace podsim
