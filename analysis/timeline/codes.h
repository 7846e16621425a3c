#pragma once

#include <array>

namespace podsim {

// What 0, 1, 2, ... mean in a timeline's coded columns.
inline constexpr std::array kLinkKinds = {"copper_ici", "optical_ici", "dcn", "pcie", "other"};
inline constexpr std::array kLinkKindTitles = {"ICI", "optical ICI", "DCN", "PCIe", "die to die"};
inline constexpr std::array kSpanUnits = {"core", "sparse_core", "dma", "network", "host", "delay"};
inline constexpr std::array kOpBounds = {"matrix", "vector", "memory", "delay", "network"};  // In the order of State.

}  // namespace podsim
