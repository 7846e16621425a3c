#include "models/workloads/hlo/costs/tiling.h"

#include <algorithm>

namespace podsim::hlo {
namespace {

constexpr double kRegisterPlaces = 8 * 128;

// A register is stored in each cycle, in which the ALUs could have done four operations on it.
constexpr double kSlotsOfAMove = 4;

// A tile takes as long to transpose whatever its type, so each counts as one of 16-bit numbers.
constexpr double kTransposedTileBytes = 2 * kRegisterPlaces;

bool is_tiled(const ValueShape& array) { return array.tile[0].length > 1 && array.bytes > 0; }

// The length of the dimension that lies along the lanes (0) or the sublanes (1).
std::int64_t side_along(const ValueShape& array, std::size_t axis) {
  const ValueShape::TileSide side = array.tile[axis];
  return side.length > 1 && side.dimension < array.dimensions.size() ? array.dimensions[side.dimension] : 1;
}

// Whether numbers of different tiles meet in one. Whole rows that only change their tile's height do not count.
bool is_transposed(const ValueShape& from, const ValueShape& to, const std::vector<std::int64_t>& order) {
  constexpr std::array<std::int64_t, 2> kRegisterSides = {128, 8};
  for (std::size_t axis = 0; axis < kRegisterSides.size(); ++axis) {
    const std::int64_t before = side_along(from, axis);
    const std::int64_t after = side_along(to, axis);
    if (before == 1 || after == 1) continue;
    if (order.empty() && from.dimensions != to.dimensions) {
      if (before != after && (before % kRegisterSides[axis] != 0 || after % kRegisterSides[axis] != 0)) return true;
      continue;
    }
    const std::size_t own = to.tile[axis].dimension;
    if ((own < order.size() ? static_cast<std::size_t>(order[own]) : own) != from.tile[axis].dimension) return true;
  }
  return false;
}

double tile_places(const ValueShape& array) {
  return std::min(kRegisterPlaces, static_cast<double>(array.tile[0].length) * array.tile[1].length);
}

}  // namespace

double register_spread(const ValueShape& array) {
  return is_tiled(array) ? array.padded_bytes / array.bytes * kRegisterPlaces / tile_places(array) : 1;
}

compiler::Work relayout_work(const ValueShape& from, const ValueShape& to, const std::vector<std::int64_t>& order) {
  if (!is_tiled(from) || !is_tiled(to)) return {};
  compiler::Work work{.vector_ops = kSlotsOfAMove * to.count * std::max(register_spread(from), register_spread(to))};
  if (is_transposed(from, to, order)) {
    work.relaid_bytes = to.count * register_spread(to) / kRegisterPlaces * kTransposedTileBytes;
  } else if (tile_places(from) != tile_places(to)) {
    work.vector_ops *= 2;  // Each register is also shifted along its sublanes.
  }
  return work;
}

}  // namespace podsim::hlo
