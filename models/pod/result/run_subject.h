#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "models/pod/folding.h"
#include "models/pod/placed_job.h"
#include "models/pod/result/time_category.h"
#include "topology/placement/placement.h"

namespace podsim {

// The part of a device that runs an op. The first three each run one op at a time.
enum class OpRunner : std::uint8_t { kTensorCore, kSparseCores, kDmaEngine, kNetwork, kHostLink, kTimer };

// What can be said of an op without running it.
struct OpFacts {
  std::string_view label;  // For people.
  std::string_view origin;
  std::string_view source;
  std::string_view kind;
  std::optional<OpRunner> runner;  // None for a repeat, an allocation or a free.
  TimeCategory bound_by = TimeCategory::kDelay;
  double executions = 0;     // On each device that runs it.
  double matmul_flops = 0;   // Of one execution, as are the next two.
  double bytes = 0;          // HBM traffic, or the size of a communication.
  double least_seconds = 0;  // Of a kernel, on its busiest unit at the nominal rate.
  double mxu_seconds = 0;    // How long a kernel keeps these two busy, at their nominal rates.
  double hbm_seconds = 0;
  std::string_view algorithm;
  int group_size = 1;
  std::optional<int> job;

  bool communicates() const { return runner == OpRunner::kNetwork || runner == OpRunner::kHostLink; }
};

// What runs, and on what. With a RunRecord and the calls to a RunObserver, it is all that analysis knows of a run.
struct RunSubject {
  const Pod& pod;
  const Placement& placement;
  const Folding& folding;
  const Yield& work_metrics;
  std::span<const PlacedJob> jobs;
  int ops;
  std::function<OpFacts(OpId)> op;  // Made on demand, since a program can have millions.
};

}  // namespace podsim
