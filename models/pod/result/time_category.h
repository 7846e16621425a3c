#pragma once

#include <cstdint>

namespace podsim {

// What a device is doing, or waiting for. Where several hold at once, the first counts.
enum class TimeCategory : std::uint8_t {
  kMatrix,
  kVector,
  kDma,
  kMemory,
  kOnChip,  // Weights that load into the MXU often only keep up with a copy of the next ones from HBM.
  kOverhead,
  kDelay,
  kIci,
  kDcn,
  kHost,
  kReconfiguration,
  kPeers,
  kIdle
};
inline constexpr int kTimeCategories = 13;

}  // namespace podsim
