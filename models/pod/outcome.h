#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "engine/sim/time.h"
#include "models/program/program.pb.h"

namespace podsim {

// What a device is doing, or waiting for. Where several hold, the first counts.
enum class State : std::uint8_t { kMatrix, kVector, kMemory, kDelay, kIci, kDcn, kHost, kPeers };
inline constexpr int kStates = 8;

using MemoryByContent = std::array<std::int64_t, Op::Content_ARRAYSIZE>;

// What came of a run, by the rows of its FoldedRun.
struct Outcome {
  struct Row {
    std::array<Duration, kStates> time_in{};
    std::int64_t hbm_peak = 0;
    MemoryByContent at_peak{};
  };
  // The seconds of work that a step did on a leg.
  struct Effort {
    int step;
    int leg;
    double seconds;
  };

  Duration time{};
  std::int64_t events = 0;
  std::vector<Row> rows;
  std::vector<Effort> efforts;       // By step, then leg.
  std::vector<double> busy_seconds;  // Of each resource, at its nominal rate.
};

}  // namespace podsim
