#pragma once

#include <optional>
#include <span>
#include <vector>

#include "topology/graph/link_loads.h"
#include "topology/routing/adaptive.h"
#include "topology/routing/shortest_paths.h"

namespace podsim {

// Two chips that must talk and cannot.
struct Cut {
  ChipId from;
  ChipId to;

  bool operator==(const Cut&) const = default;
};

// Turns messages between devices into bytes on links, for one set of dead links.
// Each method adds to the current sum and returns the latency, in seconds, of its slowest path.
class Router {
 public:
  struct Sum {
    std::vector<LinkLoad> loads;
    std::optional<Cut> cut;
    bool crosses_dcn;

    // Only with adaptive routing, which starts from balanced routes, and not past kMostListedDevices.
    std::optional<std::vector<SliceMessage>> messages;
  };

  // Of an all-to-all, whose messages grow with the square of its devices.
  static constexpr int kMostListedDevices = 1024;

  // Only the first `slices` slices are routed. The others are assumed to carry the same traffic.
  Router(const Fabric& fabric, Routing routing, std::span<const LinkId> dead, int slices);
  Router(const Router&) = delete;
  Router& operator=(const Router&) = delete;

  const Fabric& fabric() const { return fabric_; }

  double send(DeviceId from, DeviceId to, double bytes);
  double send_to_each(DeviceId from, std::span<const DeviceId> targets, double bytes);
  double send_between_all(std::span<const DeviceId> devices, double bytes);

  // Straight along a torus axis, whatever the routing, and round any dead link on the way.
  double send_along(ChipId from, int axis, int direction, int hops, double bytes);

  // Over the data-centre network. With `between_slices`, the two chips represent the same positions in two different
  // slices.
  double send_over_dcn(ChipId from, ChipId to, double bytes, bool between_slices);

  double copy_with_host(ChipId chip, Way way, double bytes);

  // Returns all that was sent since the last call.
  Sum take();

 private:
  double cross(LinkId link, double bytes, Cut if_dead);
  double send_in_slice(ChipId from, std::span<const ShortestPaths::Target> targets, LoadSum& loads);
  double send_in_host(ChipId from, ChipId to, double bytes);
  std::vector<int> axes_of_symmetry(std::span<const DeviceId> devices) const;
  double send_between_all_by_symmetry(std::span<const DeviceId> devices, const std::vector<int>& axes, double bytes);

  const Fabric& fabric_;
  bool is_adaptive_;
  int slice_copies_;
  std::vector<char> dead_;
  ShortestPaths paths_;
  LoadSum loads_;
  std::optional<Cut> cut_;
  bool crosses_dcn_ = false;
  std::optional<std::vector<SliceMessage>> messages_;
  std::vector<ShortestPaths::Target> targets_;
  std::optional<LoadSum> sample_;  // Traffic of the representative sources, under symmetry.
};

}  // namespace podsim
