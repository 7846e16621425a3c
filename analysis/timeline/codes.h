#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "analysis/summary/time_categories.h"

namespace podsim {

// What 0, 1, 2, ... mean in a timeline's coded columns.
inline constexpr std::array kLinkKinds = {"copper_ici", "optical_ici", "dcn", "pcie", "other"};
inline constexpr std::array kLinkKindTitles = {"ICI", "optical ICI", "DCN", "PCIe", "die to die"};
inline constexpr std::array kSpanUnits = {"core", "sparse_core", "dma", "network", "host", "delay"};  // As OpRunner.

// What can bound an op. All communication counts as ICI. Stored files hold these codes, so a new one goes last.
inline constexpr std::array kOpCategories = {TimeCategory::kMatrix, TimeCategory::kVector,  TimeCategory::kMemory,
                                             TimeCategory::kDelay,  TimeCategory::kIci,     TimeCategory::kOnChip,
                                             TimeCategory::kDma,    TimeCategory::kOverhead};
inline constexpr auto kOpBounds = [] {
  std::array<const char*, kOpCategories.size()> names{};
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = style_of(kOpCategories[i]).op_bound.data();
  return names;
}();

constexpr std::int8_t code_of_bound(TimeCategory category) {
  return static_cast<std::int8_t>(std::ranges::find(kOpCategories, category) - kOpCategories.begin());
}

}  // namespace podsim
