#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "models/stacks/axis_rules.h"
#include "models/workloads/autodiff/dims.h"

namespace podsim::autodiff {

using AxisSet = unsigned;  // A bit for each axis of a mesh.

// The mesh axes that split each dimension, by its letter.
struct Sharding {
  std::array<AxisSet, 26> by_letter = {};

  AxisSet& operator[](char letter) { return by_letter[letter - 'a']; }
  AxisSet operator[](char letter) const { return by_letter[letter - 'a']; }
  AxisSet all() const;
  Sharding on(const Dims& shape) const;  // Only of the dimensions that the shape has.
  Sharding only(AxisSet axes) const;
  Sharding operator|(const Sharding& other) const;
  auto operator<=>(const Sharding&) const = default;
};

// The devices of a collective. With no names, they are all devices.
struct Group {
  std::vector<std::string> axes;
  int size = 1;
  bool crosses_slices = false;
};

// The axes of a mesh that are longer than 1, and the rules that put logical axes on them. The default is one device.
class Mesh {
 public:
  struct Axis {
    std::string name;  // Without one, it is all devices.
    std::string role;  // What the rules call it.
    int size = 1;
    bool crosses_slices = false;
  };

  Mesh() = default;
  Mesh(std::vector<Axis> axes, const LogicalRules& rules);

  const std::vector<Axis>& axes() const { return axes_; }
  AxisSet all() const { return (1U << axes_.size()) - 1; }
  AxisSet in_role(std::string_view role) const;
  int ways(AxisSet axes) const;
  Group group(AxisSet axes) const;

  Sharding sharding_of(const Dims& shape) const;
  AxisSet axes_of(const LogicalAxis& axis) const { return sharding_of({axis(1)}).all(); }
  int ways(const LogicalAxis& axis) const { return ways(axes_of(axis)); }

  // One device's part, padded where a dimension does not divide.
  Dims local(Dims shape, const Sharding& sharding) const;
  Dims local(const Dims& shape) const { return local(shape, sharding_of(shape)); }
  double local(const Dim& dim) const { return count_of(local(Dims{dim})); }

 private:
  struct Rule {
    std::size_t turn;
    AxisSet over;
  };

  std::vector<Axis> axes_;
  std::map<std::string, std::vector<Rule>, std::less<>> rules_;  // By logical axis.
};

}  // namespace podsim::autodiff
