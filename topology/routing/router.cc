#include "topology/routing/router.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "engine/base/errors.h"
#include "engine/base/quantity.h"

namespace podsim {
namespace {

// Some tens of seconds of work.
constexpr double kMostLinkVisits = 4e9;

std::vector<char> flags_of(std::span<const LinkId> dead, int links) {
  std::vector<char> flags(dead.empty() ? 0 : links);
  for (const LinkId link : dead) flags[link] = 1;
  return flags;
}

void check_effort(double visits_of_one_source, std::size_t sources, std::size_t devices) {
  if (visits_of_one_source * static_cast<double>(sources) <= kMostLinkVisits) return;
  throw InputError(
      "",
      fmt::format("routing an all-to-all of {} devices without symmetry passes the limit of {:g} link visits",
                  format_count(static_cast<std::int64_t>(devices)), kMostLinkVisits),
      "use smaller groups, or a healthy torus that wraps");
}

}  // namespace

Router::Router(const Fabric& fabric, Routing routing, std::span<const LinkId> dead, int slices)
    : fabric_(fabric),
      is_adaptive_(routing == ADAPTIVE),
      slice_copies_(fabric.slices() / slices),
      dead_(flags_of(dead, slices * fabric.links_per_slice())),
      paths_(fabric, routing, dead_),
      loads_(slices * fabric.links_per_slice()) {
  if (is_adaptive_) messages_.emplace();
}

Router::Sum Router::take() {
  Sum sum{take_loads(loads_), std::exchange(cut_, std::nullopt), std::exchange(crosses_dcn_, false),
          std::move(messages_)};
  if (is_adaptive_) messages_.emplace();
  return sum;
}

double Router::cross(LinkId link, double bytes, Cut if_dead) {
  if (!dead_.empty() && dead_[link] != 0) cut_ = if_dead;
  loads_.add(link, bytes);
  return fabric_.link(link).latency;
}

double Router::send(DeviceId from, DeviceId to, double bytes) { return send_to_each(from, {&to, 1}, bytes); }

double Router::send_to_each(DeviceId from, std::span<const DeviceId> targets, double bytes) {
  const ChipId source = fabric_.chip_of(from);
  const int domain = fabric_.domain_of(source);
  double latency = 0;
  targets_.clear();
  for (const DeviceId to : targets) {
    const ChipId chip = fabric_.chip_of(to);
    if (chip == source) {
      if (to != from) cross(fabric_.die_to_die_link(from), bytes, {source, chip});
    } else if (fabric_.domain_of(chip) != domain) {
      latency =
          std::max(latency, send_over_dcn(source, chip, bytes, fabric_.slice_of(source) != fabric_.slice_of(chip)));
    } else if (fabric_.is_routed()) {
      targets_.push_back({fabric_.node_of(chip), bytes});
    } else {
      latency = std::max(latency, send_in_host(source, chip, bytes));
    }
  }
  return targets_.empty() ? latency : std::max(latency, send_in_slice(source, targets_, loads_));
}

double Router::send_in_slice(ChipId from, std::span<const ShortestPaths::Target> targets, LoadSum& loads) {
  const int slice = fabric_.slice_of(from);
  const auto [latency, unreachable] = paths_.send(slice, fabric_.node_of(from), targets, loads);
  if (unreachable) cut_ = {from, fabric_.chip_id(slice, *unreachable)};
  if (messages_) {
    for (const auto& [chip, bytes] : targets)
      messages_->push_back({from, fabric_.chip_id(slice, chip), bytes, latency});
  }
  return latency;
}

double Router::send_in_host(ChipId from, ChipId to, double bytes) {
  LinkId out = fabric_.pcie_link(from, Way::kOut);
  LinkId in = fabric_.pcie_link(to, Way::kIn);
  if (fabric_.style() == Fabric::Style::kSwitchedHosts) {
    const int slice = fabric_.slice_of(from);
    out = fabric_.link_id(slice, fabric_.first_link(fabric_.node_of(from)));
    in = fabric_.link_id(slice, fabric_.link(fabric_.first_link(fabric_.node_of(to))).reverse);
  }
  const double latency = cross(out, bytes, {from, to});
  return latency + cross(in, bytes, {from, to});
}

double Router::send_over_dcn(ChipId from, ChipId to, double bytes, bool between_slices) {
  crosses_dcn_ = true;
  double latency = 0;
  for (const auto& [chip, way] : {std::pair(from, Way::kOut), std::pair(to, Way::kIn)}) {
    latency += cross(fabric_.pcie_link(chip, way), fabric_.spec().direct_dcn() ? 0 : bytes, {from, to});
    latency += cross(fabric_.nic_link(chip, way), bytes, {from, to});
    const auto uplink = fabric_.slice_uplink(fabric_.slice_of(chip), way);
    if (uplink && between_slices) latency += cross(*uplink, bytes, {from, to});
  }
  if (const auto core = fabric_.dcn_core(); core && between_slices) loads_.add(*core, bytes * slice_copies_);
  return latency;
}

double Router::copy_with_host(ChipId chip, Way way, double bytes) {
  return cross(fabric_.pcie_link(chip, way), bytes, {chip, chip});
}

double Router::send_along(ChipId from, int axis, int direction, int hops, double bytes) {
  const LinkId first = fabric_.link_id(fabric_.slice_of(from), 0);
  const auto follow = [&](auto visit) {
    Node here = fabric_.node_of(from);
    for (int hop = 0; hop < hops; ++hop) {
      const int link = *fabric_.torus_link(here, axis, direction);
      visit(link);
      here = fabric_.slice_links()[link].to;
    }
    return here;
  };
  if (!dead_.empty()) {
    bool blocked = false;
    const ShortestPaths::Target end{follow([&](int link) { blocked = blocked || dead_[first + link] != 0; }), bytes};
    if (blocked) return send_in_slice(from, {&end, 1}, loads_);
  }
  double latency = 0;
  const Node end = follow([&](int link) {
    loads_.add(LinkId(first + link), bytes);
    latency += fabric_.slice_links()[link].latency;
  });
  if (messages_) messages_->push_back({from, fabric_.chip_id(fabric_.slice_of(from), end), bytes, latency});
  return latency;
}

double Router::send_between_all(std::span<const DeviceId> devices, double bytes) {
  if (std::ssize(devices) > kMostListedDevices) messages_.reset();
  if (const std::vector<int> axes = axes_of_symmetry(devices); !axes.empty()) {
    return send_between_all_by_symmetry(devices, axes, bytes);
  }
  const std::int64_t visits_before = paths_.visits();
  double latency = 0;
  for (const DeviceId from : devices) {
    latency = std::max(latency, send_to_each(from, devices, bytes));
    if (from != devices.front()) continue;
    check_effort(static_cast<double>(paths_.visits() - visits_before + std::ssize(devices)), devices.size(),
                 devices.size());
  }
  return latency;
}

// The axes along which a step of one chip maps both the devices and the fabric onto themselves.
std::vector<int> Router::axes_of_symmetry(std::span<const DeviceId> devices) const {
  if (!dead_.empty() || messages_ || fabric_.style() != Fabric::Style::kTorus) return {};
  std::vector<DeviceId> sorted(devices.begin(), devices.end());
  std::sort(sorted.begin(), sorted.end());
  if (sorted.front() / fabric_.devices_per_slice() != sorted.back() / fabric_.devices_per_slice()) return {};
  std::vector<int> axes;
  for (int axis = 0; axis < kAxes; ++axis) {
    const auto has_next = [&](DeviceId device) {
      const Node chip = fabric_.node_of(fabric_.chip_of(device));
      const Node next = fabric_.link(*fabric_.torus_link(chip, axis, 1)).to;
      return std::binary_search(sorted.begin(), sorted.end(), device + (next - chip) * fabric_.devices_per_chip());
    };
    if (fabric_.wrap()[axis] && std::all_of(sorted.begin(), sorted.end(), has_next)) axes.push_back(axis);
  }
  if (fabric_.twisted() && std::ssize(axes) < kAxes) axes.clear();
  return axes;
}

// Routes only from sources at coordinate 0 of the given axes. What those put on all translations of a link, together,
// is what all sources put on each one.
double Router::send_between_all_by_symmetry(std::span<const DeviceId> devices, const std::vector<int>& axes,
                                            double bytes) {
  const auto base_of = [&](Node chip) {
    Position at = fabric_.position(chip);
    for (const int axis : axes) at[axis] = 0;
    return fabric_.shape().index(at);
  };
  Shape orbit;
  for (const int axis : axes) orbit.sides[axis] = fabric_.shape()[axis];
  const int slice = fabric_.slice_of(fabric_.chip_of(devices.front()));

  std::vector<DeviceId> sorted(devices.begin(), devices.end());
  std::sort(sorted.begin(), sorted.end());
  targets_.clear();
  for (std::size_t i = 0; i < sorted.size(); ++i) {
    const ChipId chip = fabric_.chip_of(sorted[i]);
    targets_.push_back({fabric_.node_of(chip), bytes});
    if (i == 0 || fabric_.chip_of(sorted[i - 1]) != chip) continue;
    for (const DeviceId from : {sorted[i - 1], sorted[i]}) loads_.add(fabric_.die_to_die_link(from), bytes);
  }

  if (!sample_) sample_.emplace(fabric_.links_per_slice());
  const std::int64_t visits_before = paths_.visits();
  double latency = 0;
  for (const auto& source : targets_) {
    if (base_of(source.chip) != source.chip) continue;
    latency = std::max(latency, send_in_slice(fabric_.chip_id(0, source.chip), targets_, *sample_));
    if (&source != targets_.data()) continue;
    check_effort(static_cast<double>(paths_.visits() - visits_before), sorted.size() / orbit.count(), sorted.size());
  }
  for (const auto& [id, load] : take_loads(*sample_)) {
    const Link& link = fabric_.link(id);
    sample_->add(LinkId(*fabric_.torus_link(base_of(link.from), *link.axis, link.direction)), load);
  }
  sample_->drain([&](LinkId id, double load) {
    const Link& link = fabric_.link(id);
    for (int step = 0; step < orbit.count(); ++step) {
      const Node chip = link.from + fabric_.shape().index(orbit.position(step));
      loads_.add(fabric_.link_id(slice, *fabric_.torus_link(chip, *link.axis, link.direction)), load);
    }
  });
  return latency;
}

}  // namespace podsim
