#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

namespace podsim {

// Combines `value` with `seed`, with the SplitMix64 finaliser. It is the same on every platform, unlike std::hash.
inline std::uint64_t mix(std::uint64_t seed, std::uint64_t value) {
  std::uint64_t x = std::rotl(seed, 23) * 0x9e3779b97f4a7c15U + value + 0x632be59bd9b4e019U;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9U;
  x = (x ^ (x >> 27)) * 0x94d049bb133111ebU;
  return x ^ (x >> 31);
}

inline std::uint64_t mix_text(std::uint64_t seed, std::string_view text) {
  for (const char c : text) seed = mix(seed, static_cast<unsigned char>(c));
  return mix(seed, text.size());
}

// Rounds to 11 digits first, so that sums which differ only in their order of addition hash alike.
inline std::uint64_t mix_real(std::uint64_t seed, double value) {
  constexpr int kDroppedBits = 16;
  return mix(seed, (std::bit_cast<std::uint64_t>(value) + (1U << (kDroppedBits - 1))) >> kDroppedBits);
}

// Two numbers below 2^31 as one key, which sorts by the first.
inline std::int64_t pair_key(std::int64_t high, std::int64_t low) { return high << 32 | low; }

}  // namespace podsim
