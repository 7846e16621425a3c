#include "topology/graph/bisection.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "topology/graph/slice_graph.h"

namespace podsim {
namespace {

// One half is the chips with the lowest keys, and among equals the lowest ids.
template <typename Key>
double bandwidth_between_halves(const Fabric& fabric, Key key_of) {
  std::vector<Node> chips(fabric.chips_per_slice());
  std::iota(chips.begin(), chips.end(), 0);
  const auto middle = chips.begin() + std::ssize(chips) / 2;
  std::nth_element(chips.begin(), middle, chips.end(),
                   [&](Node a, Node b) { return std::pair(key_of(a), a) < std::pair(key_of(b), b); });
  std::vector<bool> is_first_half(chips.size());
  std::for_each(chips.begin(), middle, [&](Node chip) { is_first_half[chip] = true; });
  return bandwidth_across(fabric, is_first_half);
}

}  // namespace

double bisection_bandwidth(const Fabric& fabric) {
  constexpr int kMostCablesTried = 64;
  double narrowest = HUGE_VAL;
  for (int axis = 0; axis < kAxes; ++axis) {
    narrowest =
        std::min(narrowest, bandwidth_between_halves(fabric, [&](Node chip) { return fabric.position(chip)[axis]; }));
  }
  if (fabric.style() != Fabric::Style::kGraph) return narrowest;
  const SliceGraph graph(fabric);
  for (const Link& link : fabric.slice_links().first(std::min(kMostCablesTried, fabric.ici_links()))) {
    const std::vector<int> near = graph.hops_from(link.from);
    const std::vector<int> far = graph.hops_from(link.to);
    narrowest =
        std::min(narrowest, bandwidth_between_halves(fabric, [&](Node chip) { return near[chip] - far[chip]; }));
  }
  return narrowest;
}

}  // namespace podsim
