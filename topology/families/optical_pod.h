#pragma once

#include <optional>
#include <span>
#include <vector>

#include "topology/graph/shape.h"

namespace podsim {

// Cubes of chips, and the optical circuit switches that join their faces.
//
// There is a switch for each axis and each place on a face: 48 for cubes of side 4. It takes that place's plus and
// minus links from every cube, and a circuit pairs one cube's plus end with one cube's minus end. Wraparound and twist
// are nothing but a choice of pairs.
class OpticalPod {
 public:
  OpticalPod(int cubes, int cube_side);

  static int switch_count(int cube_side) { return kAxes * cube_side * cube_side; }

  // The switch that the link along `axis` passes, for a chip at this position on a cube's face.
  int switch_at(int axis, const Position& chip) const;

  // Takes the first free, healthy cubes and sets their circuits. Returns them in the order of a box of `cubes`, or
  // nothing if there are too few.
  std::optional<std::vector<int>> build_slice(const Shape& cubes, const Wrap& wrap, bool twisted);

  // Frees a slice's cubes, and drops their circuits.
  void release(std::span<const int> cubes);

  // The cube whose minus end this cube's plus end is paired with.
  std::optional<int> circuit(int optical_switch, int cube) const { return circuits_[optical_switch][cube]; }

  void set_healthy(int cube, bool healthy) { cubes_[cube].healthy = healthy; }
  bool is_available(int cube) const { return cubes_[cube].healthy && !cubes_[cube].taken; }

 private:
  struct Cube {
    bool healthy = true;
    bool taken = false;
  };

  int cube_side_;
  std::vector<Cube> cubes_;
  std::vector<std::vector<std::optional<int>>> circuits_;
};

}  // namespace podsim
