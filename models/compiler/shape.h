#pragma once

#include <functional>
#include <numeric>
#include <string_view>
#include <vector>

namespace podsim::compiler {

// One device's part of an array. A value that only orders ops has no bytes.
struct Shape {
  std::vector<double> dimensions;
  double width = 0;       // The bytes of one number.
  double padding = 0;     // The bytes that its layout adds, to fill whole tiles.
  std::string_view type;  // Its name, if it holds numbers of one type.

  double count() const { return std::accumulate(dimensions.begin(), dimensions.end(), 1.0, std::multiplies<>()); }
  double bytes() const { return count() * width + padding; }
};

}  // namespace podsim::compiler
