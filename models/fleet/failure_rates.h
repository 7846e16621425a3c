#pragma once

namespace podsim {

inline constexpr double kDay = 86400;

// Daily failure rates of TPU v4's parts, as reported at NSDI 2024.
inline constexpr double kHostFailures = 0.0008;
inline constexpr double kCableFailures = 0.00005;
inline constexpr double kSwitchFailures = 0.0004;

// Cables that leave a board, for each chip: 8,192 in a pod of 4,096.
inline constexpr int kCablesPerChip = 2;

}  // namespace podsim
