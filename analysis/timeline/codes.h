#pragma once

#include <array>

#include "analysis/summary/time_categories.h"

namespace podsim {

// What 0, 1, 2, ... mean in a timeline's coded columns.
inline constexpr std::array kLinkKinds = {"copper_ici", "optical_ici", "dcn", "pcie", "other"};
inline constexpr std::array kLinkKindTitles = {"ICI", "optical ICI", "DCN", "PCIe", "die to die"};
inline constexpr std::array kSpanUnits = {"core", "sparse_core", "dma", "network", "host", "delay"};  // As OpRunner.

// An op is bound by one of the first time categories, and all communication counts as the first of its kind.
inline constexpr auto kOpBounds = [] {
  std::array<const char*, static_cast<int>(TimeCategory::kIci) + 1> names{};
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = kTimeCategoryStyles[i].op_bound.data();
  return names;
}();

}  // namespace podsim
