#include "models/workloads/autodiff/mesh.h"

#include <boost/container/small_vector.hpp>
#include <cmath>
#include <numeric>
#include <tuple>

namespace podsim::autodiff {

AxisSet Sharding::all() const { return std::accumulate(by_letter.begin(), by_letter.end(), 0U, std::bit_or<>()); }

Sharding Sharding::on(const Dims& shape) const {
  Sharding part;
  for (const Dim& dim : shape) part[dim.letter] = (*this)[dim.letter];
  return part;
}

Sharding Sharding::only(AxisSet axes) const {
  Sharding part = *this;
  for (AxisSet& own : part.by_letter) own &= axes;
  return part;
}

Sharding Sharding::operator|(const Sharding& other) const {
  Sharding both;
  std::ranges::transform(by_letter, other.by_letter, both.by_letter.begin(), std::bit_or<>());
  return both;
}

Mesh::Mesh(std::vector<Axis> axes, const LogicalRules& rules) : axes_(std::move(axes)) {
  std::erase_if(axes_, [](const Axis& axis) { return axis.size == 1; });
  for (std::size_t turn = 0; turn < rules.size(); ++turn) {
    AxisSet over = 0;
    for (const std::string& role : rules[turn].over) over |= in_role(role);
    if (over != 0) rules_[rules[turn].axis].push_back({turn, over});
  }
}

AxisSet Mesh::in_role(std::string_view role) const {
  AxisSet found = 0;
  for (std::size_t bit = 0; bit < axes_.size(); ++bit) found |= axes_[bit].role == role ? 1U << bit : 0;
  return found;
}

int Mesh::ways(AxisSet axes) const {
  int product = 1;
  for (std::size_t bit = 0; axes >> bit != 0; ++bit) product *= (axes >> bit & 1) != 0 ? axes_[bit].size : 1;
  return product;
}

Group Mesh::group(AxisSet axes) const {
  Group group{.size = ways(axes)};
  for (std::size_t bit = 0; bit < axes_.size(); ++bit) {
    if ((axes >> bit & 1) == 0) continue;
    if (!axes_[bit].name.empty()) group.axes.push_back(axes_[bit].name);
    group.crosses_slices = group.crosses_slices || axes_[bit].crosses_slices;
  }
  return group;
}

Sharding Mesh::sharding_of(const Dims& shape) const {
  boost::container::small_vector<std::tuple<std::size_t, char, AxisSet>, 8> offers;
  for (const Dim& dim : shape) {
    const auto found = rules_.find(dim.axis);
    if (found == rules_.end()) continue;
    for (const auto& [turn, over] : found->second) offers.emplace_back(turn, dim.letter, over);
  }
  std::ranges::sort(offers);
  Sharding sharding;
  AxisSet used = 0;
  for (const auto& [turn, letter, over] : offers) {
    if (sharding[letter] == 0 && (used & over) == 0) used |= sharding[letter] = over;
  }
  return sharding;
}

Dims Mesh::local(Dims shape, const Sharding& sharding) const {
  for (Dim& dim : shape) {
    const AxisSet axes = sharding[dim.letter];
    dim = {dim.letter, axes == 0 ? dim.size : std::ceil(dim.size / ways(axes))};
  }
  return shape;
}

}  // namespace podsim::autodiff
