#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "engine/sim/time.h"
#include "models/pod/folding.h"
#include "models/pod/result/time_category.h"
#include "models/program/program.pb.h"

namespace podsim {

using MemoryByContent = std::array<std::int64_t, Op::Content_ARRAYSIZE>;

// What real runs hold of each certainty of buffer, over what is predicted: the ends of an 80% interval. The method is
// in docs/accuracy.md.
inline constexpr std::array<double, Op::Certainty_ARRAYSIZE> kLeastHeld = {1, 0.85, 0.85};
inline constexpr std::array<double, Op::Certainty_ARRAYSIZE> kMostHeld = {1, 1.15, 1.5};

// The most that one device holds.
struct MemoryUse {
  std::int64_t hbm_peak = 0;
  std::int64_t least_peak = 0;  // The ends of its 80% interval.
  std::int64_t most_peak = 0;
  MemoryByContent at_peak{};
  std::vector<std::pair<OpId, std::int64_t>> large_buffers;  // At the peak, with their bytes.
  std::int64_t host_peak = 0;
};

// What came of a run.
struct RunRecord {
  struct Device {
    std::array<Duration, kTimeCategories> time_in{};
    Duration end{};  // Of its last op.
    MemoryUse memory;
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

  // Those that it tells of: all, or those of one job. The entries of others mean nothing.
  std::vector<DeviceClassId> device_classes;
  std::vector<LinkClassId> link_classes;

  IdVector<DeviceClassId, Device> devices;
  IdVector<ResourceId, double> busy_seconds;  // At the nominal rate.
  std::vector<Traffic> traffic;               // In the order of the ops.

  std::vector<std::vector<Demand>> own_loads;     // Those of that traffic which the plan does not hold.
  std::vector<std::vector<double>> flow_seconds;  // The completion time of each flow, by job.

  // By the label of a job's `timed` ops: the most that any device has spent in them.
  std::map<std::string, Duration> timed;

  // By job: when it started and ended.
  std::vector<std::pair<Duration, Duration>> job_times;

  // Of the device with the most matmul FLOPs; among equals, with the most collective bytes.
  double matmul_flops = 0;
  std::vector<Collectives> collectives;

  void add_flow(std::optional<int> job, Duration completion) {
    if (std::ssize(flow_seconds) <= job.value_or(0)) flow_seconds.resize(job.value_or(0) + 1);
    flow_seconds[job.value_or(0)].push_back(to_seconds(completion));
  }

  // Over its devices.
  double total_busy_seconds(const Folding& folding, Unit unit) const {
    double seconds = 0;
    for (const DeviceClassId id : device_classes)
      seconds += folding.devices.size(id) * busy_seconds[Folding::resource(id, unit)];
    return seconds;
  }
};

}  // namespace podsim
