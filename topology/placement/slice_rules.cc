#include "topology/placement/slice_rules.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/quantity.h"

namespace podsim {
namespace {

Shape sorted(Shape shape) {
  std::sort(shape.sides.begin(), shape.sides.end());
  return shape;
}

}  // namespace

bool is_whole_cubes(const FabricSpec& spec, const Shape& shape) {
  const int side = spec.cube_side();
  return side > 0 && spec.torus_dimensions() > 0 && shape.is_made_of({{side, side, side}});
}

Wrap default_wrap(const FabricSpec& spec, const Shape& shape) {
  Wrap wrap{};
  for (int axis = 0; axis < kAxes; ++axis)
    wrap[axis] = is_whole_cubes(spec, shape) || shape[axis] == spec.wrap_length();
  return wrap;
}

bool is_twistable(const FabricSpec& spec, const Shape& shape) {
  const auto [k, middle, longest] = sorted(shape).sides;
  return is_whole_cubes(spec, shape) && longest == 2 * k && (middle == k || middle == longest);
}

std::vector<Shape> offered_shapes(const FabricSpec& spec) {
  std::vector<Shape> shapes;
  for (const std::string& text : spec.slice_shapes()) shapes.push_back(Shape::parse(text));
  return shapes;
}

std::vector<Shape> legal_shapes(const FabricSpec& spec, int chips) {
  std::vector<Shape> shapes = offered_shapes(spec);
  std::erase_if(shapes, [&](const Shape& shape) { return shape.count() != chips; });
  const int step = spec.cube_side();
  if (step == 0 || chips > spec.pod_chips()) return shapes;
  for (int x = step; x * x * x <= chips; x += step) {
    for (int y = x; x * y * y <= chips; y += step) {
      const Shape shape{{x, y, chips / (x * y)}};
      const bool is_new = std::find(shapes.begin(), shapes.end(), shape) == shapes.end();
      if (is_new && shape.count() == chips && is_whole_cubes(spec, shape)) shapes.push_back(shape);
    }
  }
  return shapes;
}

std::optional<std::string> why_not_offered(const FabricSpec& spec, const Shape& shape) {
  if (spec.slice_shapes().empty() || shape.count() == 1) return std::nullopt;
  if (spec.has_pod_chips() && shape.count() > spec.pod_chips()) {
    return fmt::format("a pod has {} chips", format_count(spec.pod_chips()));
  }
  if (spec.has_max_slice_chips() && shape.count() > spec.max_slice_chips()) {
    return fmt::format("the largest slice on offer has {} chips", format_count(spec.max_slice_chips()));
  }
  const auto legal = legal_shapes(spec, shape.count());
  if (std::any_of(legal.begin(), legal.end(), [&](const Shape& other) { return sorted(other) == sorted(shape); })) {
    return std::nullopt;
  }
  if (legal.empty()) return fmt::format("no slice has {} chips", format_count(shape.count()));
  return fmt::format("a slice of that size is {}", legal.front().text(spec.torus_dimensions()));
}

}  // namespace podsim
