#pragma once

#include <cstdint>

namespace podsim {

// What a device is doing, or waiting for. Where several hold at once, the first counts.
enum class TimeCategory : std::uint8_t {
  kMatrix,
  kVector,
  kMemory,
  kDelay,
  kIci,
  kDcn,
  kHost,
  kReconfiguration,
  kPeers,
  kIdle
};
inline constexpr int kTimeCategories = 10;

}  // namespace podsim
