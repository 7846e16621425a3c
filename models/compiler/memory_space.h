#pragma once

#include <cstdint>

namespace podsim::compiler {

enum class MemorySpace : std::uint8_t { kHbm, kOnChip, kHost };

}  // namespace podsim::compiler
