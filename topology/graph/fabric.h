#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/base/ids.h"
#include "topology/fabric.pb.h"
#include "topology/graph/shape.h"

namespace podsim {

// Ids over the whole system, slice after slice. A device's id here is its physical one: chips in order, with the two
// devices of a chip adjacent. Placement turns a program's ids into these.
using ChipId = Id<struct ChipTag>;
using DeviceId = Id<struct DeviceTag>;
using LinkId = Id<struct LinkTag>;

// A chip or a switch within one slice. Chips come first.
using Node = int;

enum class LinkKind : std::uint8_t { kCopper, kOptical, kDieToDie, kPcie, kNicOut, kNicIn, kSliceUplink, kDcnCore };
enum class Way : std::uint8_t { kOut, kIn };

// Which ends of a link lie in a host or in the data-centre network, and so are not nodes.
enum class HostSide : std::uint8_t { kNeither, kFrom, kTo, kBoth };

// One direction of a cable. Every slice has the same links, so ends and `reverse` count within a slice.
struct Link {
  Node from = 0;
  Node to = 0;
  LinkKind kind = LinkKind::kCopper;
  HostSide host_side = HostSide::kNeither;
  std::optional<std::int8_t> axis;  // Only on a torus.
  std::int8_t direction = 0;        // +1 or -1 along the axis.
  std::optional<std::int16_t> optical_switch;
  int reverse = 0;   // Of an ICI link.
  float weight = 1;  // Its rate over that of the fastest cable between the same two nodes.
  double bandwidth = 0;
  double latency = 0;

  bool is_ici() const { return kind == LinkKind::kCopper || kind == LinkKind::kOptical; }

  // Its ends, for a link of any kind.
  std::optional<Node> source() const { return unless_in_host(from, HostSide::kFrom); }
  std::optional<Node> target() const { return unless_in_host(to, HostSide::kTo); }
  std::optional<Node> unless_in_host(Node node, HostSide end) const {
    return host_side == end || host_side == HostSide::kBoth ? std::nullopt : std::optional(node);
  }
};

// The machine as built: equal slices, each with its chips, hosts and links. It knows no faults.
//
// A scale-up domain is a set of chips that reach each other without the data-centre network: a slice of a torus or of
// any other graph, or one host of cards.
class Fabric {
 public:
  enum class Style : std::uint8_t { kTorus, kGraph, kSwitchedHosts, kPcieHosts };

  // Errors name fields of `layout`.
  Fabric(FabricSpec spec, const Layout& layout);

  const FabricSpec& spec() const { return spec_; }
  Style style() const { return style_; }
  bool is_routed() const { return style_ == Style::kTorus || style_ == Style::kGraph; }  // Chips forward for others.
  std::string_view family() const { return family_; }
  const Shape& shape() const { return shape_; }  // Off a torus, it is the hierarchy, with the innermost level first.
  const Wrap& wrap() const { return wrap_; }
  bool twisted() const { return twisted_; }
  bool is_optical() const;

  int slices() const { return slices_; }
  int chips() const { return slices_ * chips_per_slice(); }
  int devices() const { return slices_ * devices_per_slice(); }
  int chips_per_slice() const { return static_cast<int>(positions_.size()); }
  int devices_per_chip() const { return devices_per_chip_; }
  int devices_per_slice() const { return chips_per_slice() * devices_per_chip_; }
  // A host is what a job sees as one: a VM, which may have only a part of a physical host.
  int chips_per_host() const { return chips_per_host_; }
  int devices_per_host() const { return chips_per_host_ * devices_per_chip_; }
  int hosts_per_slice() const { return (chips_per_slice() - 1) / chips_per_host_ + 1; }
  int chips_per_domain() const;

  ChipId chip_of(DeviceId device) const { return ChipId(device / devices_per_chip_); }
  ChipId chip_id(int slice, Node chip) const { return ChipId(slice * chips_per_slice() + chip); }
  DeviceId device_id(ChipId chip, int core) const { return DeviceId(chip * devices_per_chip_ + core); }
  LinkId link_id(int slice, int link) const { return LinkId(slice * links_per_slice() + link); }
  int slice_of(ChipId chip) const { return chip / chips_per_slice(); }
  Node node_of(ChipId chip) const { return chip % chips_per_slice(); }
  int domain_of(ChipId chip) const;
  const Position& position(Node chip) const { return positions_[chip]; }
  std::string describe(ChipId chip) const;

  // The links of one slice: ICI first, by the node that they leave.
  std::span<const Link> slice_links() const { return links_; }
  int links_per_slice() const { return static_cast<int>(links_.size()); }
  const Link& link(int id) const { return links_[id % links_per_slice()]; }  // By its id, or its place in a slice.
  int nodes() const { return static_cast<int>(first_link_.size()) - 1; }
  int ici_links() const { return first_link_.back(); }
  const std::vector<std::string>& switches() const { return switches_; }  // Their names, in the order of their nodes.

  // The ICI links that leave a node are those from first_link(node) up to first_link(node + 1).
  int first_link(Node node) const { return first_link_[node]; }
  std::optional<int> torus_link(Node chip, int axis, int direction) const {
    const int offset = torus_ports_[chip][port_of(axis, direction)];
    return offset < 0 ? std::nullopt : std::optional(first_link_[chip] + offset);
  }

  LinkId die_to_die_link(DeviceId from) const;
  LinkId pcie_link(ChipId chip, Way way) const;
  LinkId nic_link(ChipId chip, Way way) const;
  std::optional<LinkId> slice_uplink(int slice, Way way) const;

  // The core of the network between slices, if it can block. It is one link, numbered among those of the first slice.
  // The matching id of each other slice is unused.
  std::optional<LinkId> dcn_core() const { return dcn_core_; }
  bool exists(LinkId id) const { return link(id).kind != LinkKind::kDcnCore || id < links_per_slice(); }

  // Hops between two chips of a healthy torus, in constant time.
  int torus_distance(Node from, Node to) const;

 private:
  static int port_of(int axis, int direction) { return 2 * axis + (direction < 0 ? 1 : 0); }
  int host_of(Node chip) const;
  void divide_into_hosts();
  void add_host_links(const Layout& layout);

  FabricSpec spec_;
  Style style_ = Style::kTorus;
  std::string_view family_;
  Shape shape_;
  Wrap wrap_{};
  bool twisted_;
  int slices_;
  int devices_per_chip_;
  int chips_per_host_ = 1;
  std::optional<Shape> host_shape_;  // Where hosts tile the slice; otherwise they take chips in order.
  std::vector<Position> positions_;
  std::vector<std::string> switches_;
  std::vector<Link> links_;
  std::vector<int> first_link_;
  // The index of each port's link among those of its chip, or -1.
  std::vector<std::array<std::int16_t, std::size_t{2} * kAxes>> torus_ports_;
  int first_die_to_die_ = 0;
  int first_pcie_ = 0;
  int first_nic_ = 0;
  std::optional<int> first_uplink_;
  std::optional<LinkId> dcn_core_;
  std::vector<int> hops_from_origin_;  // Twisted tori only.
};

}  // namespace podsim
