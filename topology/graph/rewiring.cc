#include "topology/graph/rewiring.h"

#include <fmt/format.h>

#include <numeric>

#include "engine/base/errors.h"

namespace podsim {
namespace {

// The chip of `to` that has the same place in the same cube.
ChipId same_chip(ChipId chip, const Fabric& from, const Fabric& to) {
  const int side = from.spec().cube_side();
  const auto cubes = [&](const Position& at) { return Position{at[0] / side, at[1] / side, at[2] / side}; };
  const Position& at = from.position(from.node_of(chip));
  const int cube = Shape{cubes(from.shape().sides)}.index(cubes(at));
  Position moved = Shape{cubes(to.shape().sides)}.position(cube);
  for (int axis = 0; axis < kAxes; ++axis) moved[axis] = moved[axis] * side + at[axis] % side;
  return to.chip_id(from.slice_of(chip), to.shape().index(moved));
}

}  // namespace

Rewiring::Rewiring(const Fabric& built, const Layout& layout)
    : built_(built), fabric_(built.spec(), layout), rewired_links_(built.links_per_slice()) {
  if (fabric_.chips() != built.chips() || !fabric_.is_optical()) {
    throw InputError("shape",
                     fmt::format("the cubes of {} do not make {}", built.shape().text(), fabric_.shape().text()),
                     fmt::format("give a shape of {} chips whose sides are multiples of {}", built.chips_per_slice(),
                                 built.spec().cube_side()));
  }
  if (built.wrap() != Wrap{true, true, true})
    throw InputError("", "only a slice that wraps on every axis can be rewired", "leave `wrap` out of the system");
  std::iota(rewired_links_.begin(), rewired_links_.end(), 0);
  built_links_ = rewired_links_;
  for (ChipId chip; chip < built.chips_per_slice(); ++chip) match_links(chip, same_chip(chip, built, fabric_));
}

void Rewiring::match_links(Node before, Node after) {
  const auto match = [&](int old_link, int new_link) {
    rewired_links_[old_link] = new_link;
    built_links_[new_link] = old_link;
  };
  for (int port = 0; port < 2 * kAxes; ++port)
    match(built_.first_link(before) + port, fabric_.first_link(after) + port);
  const ChipId old_chip(before);
  const ChipId new_chip(after);
  for (const Way way : {Way::kOut, Way::kIn}) {
    match(built_.pcie_link(old_chip, way), fabric_.pcie_link(new_chip, way));
    if (built_.slices() > 1) match(built_.nic_link(old_chip, way), fabric_.nic_link(new_chip, way));
  }
  for (int core = 0; built_.devices_per_chip() > 1 && core < built_.devices_per_chip(); ++core) {
    match(built_.die_to_die_link(built_.device_id(old_chip, core)),
          fabric_.die_to_die_link(fabric_.device_id(new_chip, core)));
  }
}

DeviceId Rewiring::rewired(DeviceId device) const {
  return fabric_.device_id(same_chip(built_.chip_of(device), built_, fabric_), device % built_.devices_per_chip());
}

LinkId Rewiring::rewired(LinkId link) const {
  return fabric_.link_id(link / built_.links_per_slice(), rewired_links_[link % built_.links_per_slice()]);
}

ChipId Rewiring::as_built(ChipId chip) const { return same_chip(chip, fabric_, built_); }

LinkId Rewiring::as_built(LinkId link) const {
  return built_.link_id(link / built_.links_per_slice(), built_links_[link % built_.links_per_slice()]);
}

}  // namespace podsim
