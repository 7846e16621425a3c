#include "topology/graph/fabric.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "engine/base/errors.h"
#include "engine/base/quantity.h"
#include "topology/families/wiring.h"
#include "topology/graph/slice_graph.h"
#include "topology/placement/slice_rules.h"

namespace podsim {
namespace {

// Lays out both directions of each cable by the node that they leave: x before y before z, and plus before minus.
// A torus link's place thus depends on its port alone, and survives a change of circuits. Other links stand in
// the order of their cables.
void lay_out(const Wiring& wiring, std::vector<Link>& links, std::vector<int>& first_link) {
  const auto end = [&](int half) {
    Link link = wiring.cables[half / 2];
    if (half % 2 == 1) {
      std::swap(link.from, link.to);
      link.direction = static_cast<std::int8_t>(-link.direction);
    }
    return link;
  };
  first_link.assign(wiring.nodes() + 1, 0);
  for (const Link& cable : wiring.cables) {
    ++first_link[cable.from + 1];
    ++first_link[cable.to + 1];
  }
  std::partial_sum(first_link.begin(), first_link.end(), first_link.begin());

  std::vector<int> next = first_link;
  std::vector<int> place(2 * wiring.cables.size());
  for (int half = 0; half < std::ssize(place); ++half) {
    if (!wiring.cables[half / 2].axis) place[half] = next[end(half).from]++;
  }
  for (int axis = 0; axis < kAxes; ++axis) {
    for (int side = 0; side < 2; ++side) {
      for (int half = side; half < std::ssize(place); half += 2) {
        if (wiring.cables[half / 2].axis == axis) place[half] = next[end(half).from]++;
      }
    }
  }
  links.resize(place.size());
  for (int half = 0; half < std::ssize(place); ++half) {
    links[place[half]] = end(half);
    links[place[half]].reverse = place[half ^ 1];
  }
}

Link beyond_hosts(LinkKind kind, double bandwidth, double latency = 0) {
  return {.kind = kind, .host_side = HostSide::kBoth, .bandwidth = bandwidth, .latency = latency};
}

}  // namespace

Fabric::Fabric(FabricSpec spec, const Layout& layout)
    : spec_(std::move(spec)),
      twisted_(layout.twisted()),
      slices_(layout.slices()),
      devices_per_chip_(spec_.devices_per_chip()) {
  Wiring wiring = wire_slice(spec_, layout);
  style_ = wiring.style;
  family_ = wiring.family;
  shape_ = wiring.shape;
  wrap_ = wiring.wrap;
  const int chips = shape_.count();
  if (slices_ > kMostChips / chips) {
    throw InputError(
        "slices",
        fmt::format("{} slices of {} chips are past the limit of {} chips", slices_, chips, format_count(kMostChips)),
        "use fewer slices");
  }
  positions_.reserve(chips);
  for (Node chip = 0; chip < chips; ++chip) positions_.push_back(shape_.position(chip));
  links_.reserve(2 * wiring.cables.size() + 6 * static_cast<std::size_t>(chips) + 3);
  lay_out(wiring, links_, first_link_);
  switches_ = std::move(wiring.switches);
  torus_ports_.assign(nodes(), {-1, -1, -1, -1, -1, -1});
  for (int id = 0; id < std::ssize(links_); ++id) {
    const Link& link = links_[id];
    if (link.axis)
      torus_ports_[link.from][port_of(*link.axis, link.direction)] =
          static_cast<std::int16_t>(id - first_link_[link.from]);
  }
  divide_into_hosts();
  add_host_links(layout);
  if (twisted_) hops_from_origin_ = SliceGraph(*this).hops_from(0);
}

void Fabric::divide_into_hosts() {
  chips_per_host_ = std::min(spec_.chips_per_host(), chips_per_slice());
  if (style_ != Style::kTorus) return;
  std::optional<Shape> block;
  if (spec_.has_host_shape()) block = within("override.host_shape", [&] { return Shape::parse(spec_.host_shape()); });
  if (spec_.has_vm_shape()) {
    const Shape vm = within("override.vm_shape", [&] { return Shape::parse(spec_.vm_shape()); });
    if (chips_per_slice() > chips_per_host_ && chips_per_host_ % vm.count() == 0) {
      block = vm;
      chips_per_host_ = vm.count();
    }
  }
  if (block && block->count() == chips_per_host_ && shape_.is_made_of(*block)) host_shape_ = block;
}

void Fabric::add_host_links(const Layout& layout) {
  const int chips = chips_per_slice();
  first_die_to_die_ = links_per_slice();
  for (DeviceId device; devices_per_chip_ > 1 && device < devices_per_slice(); ++device) {
    const Node chip = chip_of(device);
    links_.push_back(
        {.from = chip, .to = chip, .kind = LinkKind::kDieToDie, .bandwidth = spec_.die_to_die_bandwidth()});
  }
  first_pcie_ = links_per_slice();
  for (Node chip = 0; chip < chips; ++chip) {
    links_.push_back(
        {.from = chip, .kind = LinkKind::kPcie, .host_side = HostSide::kTo, .bandwidth = spec_.pcie_bandwidth()});
    links_.push_back(
        {.to = chip, .kind = LinkKind::kPcie, .host_side = HostSide::kFrom, .bandwidth = spec_.pcie_bandwidth()});
  }
  first_nic_ = links_per_slice();
  if (slices_ == 1 && chips_per_domain() == chips) return;
  for (int host = 0; host < hosts_per_slice(); ++host) {
    const double rate = std::min(chips_per_host_, chips - host * chips_per_host_) * spec_.dcn_bandwidth();
    links_.push_back(beyond_hosts(LinkKind::kNicOut, rate, spec_.dcn_latency()));
    links_.push_back(beyond_hosts(LinkKind::kNicIn, rate));
  }
  if (slices_ == 1) return;
  if (layout.has_dcn_core()) {
    dcn_core_ = LinkId(links_per_slice());
    links_.push_back(beyond_hosts(LinkKind::kDcnCore, layout.dcn_core()));
  }
  const double oversubscription = layout.dcn_oversubscription();
  if (oversubscription == 1) return;
  first_uplink_ = links_per_slice();
  links_.insert(links_.end(), 2,
                beyond_hosts(LinkKind::kSliceUplink, chips * spec_.dcn_bandwidth() / oversubscription));
}

bool Fabric::is_optical() const { return style_ == Style::kTorus && is_whole_cubes(spec_, shape_); }

int Fabric::chips_per_domain() const { return is_routed() ? chips_per_slice() : chips_per_host_; }

int Fabric::domain_of(ChipId chip) const {
  if (chips_per_domain() == chips_per_slice()) return slice_of(chip);
  return slice_of(chip) * hosts_per_slice() + host_of(node_of(chip));
}

int Fabric::host_of(Node chip) const {
  if (!host_shape_) return chip / chips_per_host_;
  const Shape& host = *host_shape_;
  const Position& at = positions_[chip];
  const Shape hosts{{shape_[0] / host[0], shape_[1] / host[1], shape_[2] / host[2]}};
  return hosts.index({at[0] / host[0], at[1] / host[1], at[2] / host[2]});
}

std::string Fabric::describe(ChipId chip) const {
  const auto [x, y, z] = positions_[node_of(chip)];
  return fmt::format("chip [{}, {}, {}]{}", x, y, z, slices_ > 1 ? fmt::format(" of slice {}", slice_of(chip)) : "");
}

LinkId Fabric::die_to_die_link(DeviceId from) const {
  return link_id(from / devices_per_slice(), first_die_to_die_ + from % devices_per_slice());
}

LinkId Fabric::pcie_link(ChipId chip, Way way) const {
  return link_id(slice_of(chip), first_pcie_ + 2 * node_of(chip) + static_cast<int>(way));
}

LinkId Fabric::nic_link(ChipId chip, Way way) const {
  return link_id(slice_of(chip), first_nic_ + 2 * host_of(node_of(chip)) + static_cast<int>(way));
}

std::optional<LinkId> Fabric::slice_uplink(int slice, Way way) const {
  if (!first_uplink_) return std::nullopt;
  return link_id(slice, *first_uplink_ + static_cast<int>(way));
}

int Fabric::torus_distance(Node from, Node to) const {
  const Position& a = positions_[from];
  const Position& b = positions_[to];
  if (!twisted_) {
    int hops = 0;
    for (int axis = 0; axis < kAxes; ++axis) {
      const int apart = std::abs(a[axis] - b[axis]);
      hops += wrap_[axis] ? std::min(apart, shape_[axis] - apart) : apart;
    }
    return hops;
  }
  // A twisted torus looks the same from every chip, so only the offset matters.
  const int k = shape_.shortest_side();
  int shift = 0;
  for (int axis = 0; axis < kAxes; ++axis) shift += shape_[axis] == k && b[axis] < a[axis] ? k : 0;
  Position offset;
  for (int axis = 0; axis < kAxes; ++axis) offset[axis] = (b[axis] - a[axis] + shape_[axis] + shift) % shape_[axis];
  return hops_from_origin_[shape_.index(offset)];
}

}  // namespace podsim
