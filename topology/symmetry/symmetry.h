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

// Devices, links, and the communicators that tie them together: the groups of collectives and the two ends of
// transfers. Things of different colours are known to differ.
struct SymmetryProblem {
  struct Membership {
    int communicator;
    DeviceId device;
    std::uint64_t role;
  };
  struct Use {
    int communicator;
    std::span<const LinkLoad> loads;
  };
  // One phase of one traffic plan, as each of its communicators runs it.
  struct PhaseLoads {
    std::vector<Use> uses;
    bool runs_alone = false;  // It overlaps no other phase, so its loads cannot split communicators.
  };

  std::vector<std::uint64_t> device_colours;
  std::vector<std::uint64_t> link_colours;
  std::vector<std::uint64_t> communicator_colours;
  std::vector<Membership> memberships;
  std::vector<PhaseLoads> phases;
};

struct Symmetry {
  Classes devices;
  Classes links;
  Classes communicators;

  static Symmetry none(int devices, int links, int communicators);
};

// Colour refinement. It splits classes until all members of each must behave alike:
//
//   devices that have the same roles in the same classes of communicator;
//   links that each class of communicator, taken together, loads equally in every phase;
//   communicators with the same classes of device in each role, that touch the same classes of link in every phase.
//
// Then communicators of a class start together, meet the same bottlenecks and end together, by induction over time.
// They need not be images of each other under any mapping of the fabric.
Symmetry refine_colours(SymmetryProblem problem);

}  // namespace podsim
