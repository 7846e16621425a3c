#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "topology/graph/link_loads.h"

namespace podsim {

// A partition of ids. Classes are numbered in the order of their first members.
struct Classes {
  std::vector<int> of;
  std::vector<int> first;
  std::vector<int> size;

  int count() const { return static_cast<int>(first.size()); }

  static Classes by_colour(std::span<const std::uint64_t> colours);
  static Classes singletons(int count);
};

// Devices, links, and the parties that tie them together: the groups of collectives and the two ends of transfers.
// Things of different colours are known to differ.
struct SymmetryProblem {
  struct Seat {
    int party;
    DeviceId device;
    std::uint64_t role;
  };
  struct Use {
    int party;
    std::span<const LinkLoad> loads;
  };
  // One step of one pattern of traffic, as each of its parties takes it.
  struct Stage {
    std::vector<Use> uses;
    bool runs_alone = false;  // Nothing else is ever under way, so how it loads links cannot set others apart.
  };

  std::vector<std::uint64_t> device_colours;
  std::vector<std::uint64_t> link_colours;
  std::vector<std::uint64_t> party_colours;
  std::vector<Seat> seats;
  std::vector<Stage> stages;
};

struct Symmetry {
  Classes devices;
  Classes links;
  Classes parties;

  static Symmetry none(int devices, int links, int parties);
};

// Splits classes until all members of each must behave alike:
//
//   devices that sit in the same roles of the same classes of party;
//   links that each class of party, taken together, loads equally in every stage;
//   parties with the same classes of device in each role, that touch the same classes of link in every stage.
//
// Then parties of a class start together, meet the same bottlenecks and end together, by induction over time. They need
// not be images of each other under any mapping of the fabric.
Symmetry find_symmetry(SymmetryProblem problem);

}  // namespace podsim
