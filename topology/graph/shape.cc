#include "topology/graph/shape.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/errors.h"
#include "engine/base/quantity.h"
#include "engine/base/text.h"

namespace podsim {

Shape Shape::parse(std::string_view text) {
  const std::string plain = replace_all(replace_all(lower_case(text), "\u00d7", "x"), "*", "x");
  const auto parts = split(plain, 'x');
  Shape shape;
  std::int64_t chips = 1;
  for (std::size_t axis = 0; axis < parts.size(); ++axis) {
    const auto side = to_integer(trim(parts[axis]));
    if (axis >= kAxes || !side || *side < 1) {
      throw InputError("", fmt::format("{} is not a shape", in_quotes(text)), "write up to three sides, as in 4x4x8");
    }
    if (*side > kMostChips / chips) {
      throw InputError("", fmt::format("{} is past the limit of {} chips", in_quotes(text), format_count(kMostChips)),
                       "choose a smaller shape");
    }
    chips *= *side;
    shape.sides[axis] = static_cast<int>(*side);
  }
  return shape;
}

bool Shape::is_made_of(const Shape& block) const {
  return sides[0] % block[0] == 0 && sides[1] % block[1] == 0 && sides[2] % block[2] == 0;
}

int Shape::shortest_side() const { return *std::min_element(sides.begin(), sides.end()); }

std::string Shape::text(int dimensions) const {
  if (dimensions == kAxes || sides[2] > 1) return fmt::format("{}x{}x{}", sides[0], sides[1], sides[2]);
  return fmt::format("{}x{}", sides[0], sides[1]);
}

Position across_face(const Shape& shape, bool twisted, Position from, int axis) {
  from[axis] = 0;
  const int k = shape.shortest_side();
  if (!twisted || shape[axis] != k) return from;
  for (int other = 0; other < kAxes; ++other) {
    if (shape[other] != k) from[other] = (from[other] + k) % shape[other];
  }
  return from;
}

}  // namespace podsim
