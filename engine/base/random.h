#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

#include "engine/base/hash.h"

namespace podsim {

// A stream of draws that depends only on its seed and its number. The standard distributions differ between libraries.
class Random {
 public:
  explicit Random(std::uint64_t seed, std::uint64_t stream = 0) : key_(mix(mix(0, seed), stream)) {}

  // In (0, 1).
  double uniform() { return (static_cast<double>(mix(key_, drawn_++) >> 12) + 0.5) * 0x1p-52; }
  double uniform(double low, double high) { return low + (high - low) * uniform(); }
  int below(int count) { return static_cast<int>(uniform() * count); }
  double exponential(double mean) { return -mean * std::log(uniform()); }
  double normal() {
    const double radius = std::sqrt(exponential(2));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  std::uint64_t key_;
  std::uint64_t drawn_ = 0;
};

}  // namespace podsim
