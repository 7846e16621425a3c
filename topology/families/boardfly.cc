// Boardfly, the network of TPU 8i. x is a chip's place on its tray, y the tray, and z the group.
//
// Google has published the three levels, but not the ports. These follow the reconstruction in shef/booksim2: each chip
// has three links within its tray, two within its group and one optical link. Which chip holds which is assumed.
#include <fmt/format.h>

#include <algorithm>

#include "engine/base/errors.h"
#include "topology/families/wiring.h"

namespace podsim {
namespace {

constexpr int kTrayChips = 4;
constexpr int kGroupTrays = 8;
constexpr int kGroupChips = kTrayChips * kGroupTrays;
constexpr int kActiveGroups = 32;

// Port p of tray t leads to tray t xor p. Port 0 would lead nowhere, and is a second cable to the tray of port 1.
void join_trays(const FabricSpec& spec, Node first, int trays, Wiring& wiring) {
  for (int tray = 0; tray < trays; ++tray) {
    for (int port = 0; port < kGroupTrays; ++port) {
      const int other = tray ^ std::max(port, 1);
      const Node chip = first + port % kTrayChips;
      if (tray < other && other < trays)
        wiring.cables.push_back(copper_cable(spec, chip + tray * kTrayChips, chip + other * kTrayChips));
    }
  }
}

}  // namespace

Wiring wire_boardfly(const FabricSpec& spec, int chips) {
  const Shape shape{{std::min(chips, kTrayChips), std::clamp(chips / kTrayChips, 1, kGroupTrays),
                     std::clamp(chips / kGroupChips, 1, kActiveGroups)}};
  if (shape.count() != chips) {
    throw InputError(
        "", fmt::format("a Boardfly cannot have {} chips", chips),
        fmt::format("give whole trays of {} up to one group of {}, or whole groups up to a pod's {} active chips",
                    kTrayChips, kGroupChips, kActiveGroups * kGroupChips));
  }
  Wiring wiring{.family = "boardfly", .shape = shape};
  for (Node tray = 0; tray < chips; tray += shape[0]) join_all_pairs(spec, tray, shape[0], 1, wiring);
  for (Node group = 0; group < chips; group += kGroupChips) join_trays(spec, group, shape[1], wiring);
  if (shape[2] > 1) join_groups(spec, kGroupChips, kGroupChips - kGroupChips % (shape[2] - 1), wiring);
  return wiring;
}

}  // namespace podsim
