#pragma once

#include <array>
#include <string>
#include <string_view>

namespace podsim {

inline constexpr int kAxes = 3;
inline constexpr std::array<std::string_view, kAxes> kAxisNames = {"x", "y", "z"};
inline constexpr int kMostChips = 1 << 21;

using Position = std::array<int, kAxes>;
using Wrap = std::array<bool, kAxes>;

// A box of chips, numbered with x fastest.
struct Shape {
  std::array<int, kAxes> sides = {1, 1, 1};

  // Reads "4x4x8"; missing sides are 1.
  static Shape parse(std::string_view text);

  int operator[](int axis) const { return sides[axis]; }
  int count() const { return sides[0] * sides[1] * sides[2]; }
  int index(const Position& at) const { return at[0] + sides[0] * (at[1] + sides[1] * at[2]); }
  Position position(int index) const {
    return {index % sides[0], index / sides[0] % sides[1], index / sides[0] / sides[1]};
  }
  bool is_made_of(const Shape& block) const;
  int shortest_side() const;

  // With at least `dimensions` sides.
  std::string text(int dimensions = kAxes) const;

  bool operator==(const Shape&) const = default;
};

// The position that the plus link of `from` leads to, over the far face. On a twisted torus, wrapping a short axis of
// length k also moves every long coordinate by k.
Position across_face(const Shape& shape, bool twisted, Position from, int axis);

}  // namespace podsim
