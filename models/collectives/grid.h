#pragma once

#include <span>
#include <vector>

#include "topology/routing/router.h"

namespace podsim {

// One direction in which the members of a grid talk. Segment i joins members i and i + 1 of each line along it; a
// closed dimension has one more, from the last back to the first.
struct Dimension {
  enum class Kind : std::uint8_t {
    kCore,      // The two devices of a chip.
    kAxis,      // Straight along an axis of a torus.
    kLevel,     // A level of another graph's hierarchy, in which each member sends straight to each other.
    kRouted,    // Any chips, in some order.
    kSwitched,  // Cards that are all one hop apart.
  };

  Kind kind;
  int size;
  bool closed;
  int axis = 0;
  std::vector<int> hops;  // Of each segment along an axis.
  double pace = 1;        // The rate of the axis's links, over that of the others.

  int segments() const { return closed ? size : size - 1; }
};

// The bytes that cross each segment of a line.
struct SegmentLoads {
  std::vector<double> forward;
  std::vector<double> backward;
};

// The chips that hold these devices, each once.
std::vector<ChipId> chips_of(const Fabric& fabric, std::span<const DeviceId> sorted);

// A group's members within one domain, arranged as a box whose first dimension varies fastest.
class Grid {
 public:
  // Along the fabric's axes or levels where the members form a box, and otherwise as one ring.
  static Grid natural(const Fabric& fabric, std::vector<DeviceId> members);
  static Grid single_ring(const Fabric& fabric, std::vector<DeviceId> members);

  // One ring of members of any domains.
  static Grid in_id_order(std::vector<DeviceId> members);

  const std::vector<DeviceId>& members() const { return members_; }
  const std::vector<Dimension>& dimensions() const { return dimensions_; }
  int size() const { return static_cast<int>(members_.size()); }

  // Dimensions other than the core's.
  std::span<const Dimension> chip_dimensions() const;

  void open_rings();

  // Members this far apart in members() are neighbours in the dimension.
  int stride(int dimension) const;

  // Sends the loads along each line of the dimension that begins at an index in [begin, end).
  // Returns how long the slowest line takes to pass a message over `rounds` segments.
  double lay(int dimension, const SegmentLoads& loads, int rounds, Router& router, int begin, int end) const;

  // Each member sends that much to each other of its line along the dimension. Returns the longest latency.
  double exchange(int dimension, double bytes, Router& router) const;

 private:
  std::vector<DeviceId> members_;
  std::vector<Dimension> dimensions_;
};

}  // namespace podsim
