#pragma once

#include <chrono>
#include <cmath>
#include <cstdint>

namespace podsim {

// Simulated time. An instant is the duration since the run began.
using Duration = std::chrono::duration<std::int64_t, std::pico>;

// The clock holds 106 days.
inline constexpr Duration kTimeLimit = std::chrono::hours(24 * 100);

inline double to_seconds(Duration duration) { return static_cast<double>(duration.count()) / 1e12; }

// Throws the InputError that tells of kTimeLimit.
[[noreturn]] void refuse_long_run();

// The one place that rounds to the clock's picoseconds.
inline Duration to_duration(double seconds) {
  if (!(seconds <= to_seconds(kTimeLimit))) refuse_long_run();
  return Duration(std::llrint(seconds * 1e12));
}

}  // namespace podsim
