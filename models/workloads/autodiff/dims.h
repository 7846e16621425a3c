#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

namespace podsim::autodiff {

// Arrays meet along the dimensions that have the same small letter, as in einsum. Rules split a dimension by its
// logical axis, and one without an axis is whole.
struct Dim {
  char letter;
  double size;
  std::string_view axis = {};
};

struct LogicalAxis {
  char letter;
  std::string_view name = {};

  Dim operator()(double size) const { return {letter, size, name}; }
};

// Of a whole array, over all devices.
using Dims = std::vector<Dim>;

inline double count_of(const Dims& shape) {
  double count = 1;
  for (const Dim& dim : shape) count *= dim.size;
  return count;
}

inline bool has(const Dims& shape, char letter) { return std::ranges::count(shape, letter, &Dim::letter) > 0; }

inline Dim& dim_of(Dims& shape, char letter) { return *std::ranges::find(shape, letter, &Dim::letter); }

// The shape with this dimension in place of the one of its letter.
inline Dims with(Dims shape, const Dim& dim) {
  dim_of(shape, dim.letter) = dim;
  return shape;
}

// Rows that no rule splits, as in a manual region.
inline Dims rows_of(double rows, double length) { return {{'n', rows}, {'w', length}}; }

}  // namespace podsim::autodiff
