#include "topology/graph/faults.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "engine/base/errors.h"
#include "engine/base/hash.h"
#include "engine/base/text.h"
#include "topology/families/optical_pod.h"

namespace podsim {
namespace {

Node switch_named(const Fabric& fabric, const std::string& name, const std::string& field) {
  const std::vector<std::string>& names = fabric.switches();
  const auto found = std::find(names.begin(), names.end(), name);
  if (found != names.end()) return fabric.chips_per_slice() + static_cast<int>(found - names.begin());
  throw InputError(field, fmt::format("there is no switch {}", in_quotes(name)),
                   names.empty() ? "this fabric has none" : suggest(name, names));
}

Node node_named(const Fabric& fabric, const std::string& name, const std::string& field) {
  const auto chip = to_integer(name);
  if (!chip) return switch_named(fabric, name, field);
  if (*chip >= 0 && *chip < fabric.chips_per_slice()) return static_cast<Node>(*chip);
  throw InputError(field, fmt::format("there is no chip {}", name),
                   fmt::format("a slice's chips are 0 to {}", fabric.chips_per_slice() - 1));
}

Node chip_at(const Fabric& fabric, const google::protobuf::RepeatedField<int>& given, const std::string& field) {
  const Shape& shape = fabric.shape();
  Position at{};
  for (int axis = 0; axis < given.size(); ++axis) {
    if (axis >= kAxes || given[axis] >= shape[axis]) {
      throw InputError(
          field, fmt::format("this position is outside the {} slice", shape.text()),
          fmt::format("give [x, y, z], from [0, 0, 0] to [{}, {}, {}]", shape[0] - 1, shape[1] - 1, shape[2] - 1));
    }
    at[axis] = given[axis];
  }
  return shape.index(at);
}

// Of the two cables on a wrapped axis of length 2, this is the one that leaves `from` toward plus.
int cable_between(const Fabric& fabric, const Fault::Cable& cable) {
  const Node from = chip_at(fabric, cable.from(), "link.from");
  const Node to = chip_at(fabric, cable.to(), "link.to");
  std::string neighbours;
  for (int link = fabric.first_link(from); link < fabric.first_link(from + 1); ++link) {
    const Node next = fabric.link(link).to;
    if (next == to) return link;
    if (next >= fabric.chips_per_slice()) continue;
    const auto [x, y, z] = fabric.position(next);
    neighbours += fmt::format("{}[{}, {}, {}]", neighbours.empty() ? "" : ", ", x, y, z);
  }
  throw InputError("link", "no cable joins these two chips",
                   neighbours.empty() ? "the first has no cable to any chip" : "the first has cables to " + neighbours);
}

}  // namespace

Faults::Faults(const Fabric& fabric, const Layout& layout) {
  for (int i = 0; i < layout.faults_size(); ++i) {
    within(fmt::format("faults[{}]", i), [&] { add(fabric, layout.faults(i)); });
  }
  find_changes(layout);
}

void Faults::add(const Fabric& fabric, const Fault& fault) {
  const std::array named = {fault.has_link(), !fault.chip().empty(), fault.has_optical_switch(), fault.has_switch_(),
                            fault.has_cable()};
  if (std::count(named.begin(), named.end(), true) != 1) {
    throw InputError("", "a fault names exactly one thing",
                     "give one of `link`, `cable`, `chip`, `switch` and `optical_switch`");
  }
  if (fault.slice() >= fabric.slices()) {
    throw InputError("slice", fmt::format("there is no slice {}", fault.slice()),
                     fmt::format("slices are 0 to {}", fabric.slices() - 1));
  }
  const Interval interval{fault.factor(), to_duration(fault.at()),
                          fault.has_until() ? to_duration(fault.until()) : Duration::max()};
  if (interval.until <= interval.from)
    throw InputError("until", "the fault ends before it begins", "make `until` later than `at`");

  if (fault.has_link()) return add_cable(fabric, fault.slice(), cable_between(fabric, fault.link()), interval);
  if (fault.has_cable()) return add_cables_between(fabric, fault.slice(), fault.cable(), interval);
  if (fault.has_switch_())
    return add_cables_of(fabric, fault.slice(), switch_named(fabric, fault.switch_(), "switch"), interval);
  if (!fault.chip().empty()) {
    return add_chip(fabric, fabric.chip_id(fault.slice(), chip_at(fabric, fault.chip(), "chip")), interval);
  }
  if (!fabric.is_optical()) {
    throw InputError("optical_switch", "this slice has no numbered optical switches",
                     "only slices of whole cubes do, such as v5p-128; elsewhere, name the `cable`");
  }
  const int switches = OpticalPod::switch_count(fabric.spec().cube_side());
  if (fault.optical_switch() >= switches) {
    throw InputError("optical_switch", fmt::format("there is no optical switch {}", fault.optical_switch()),
                     fmt::format("they are 0 to {}", switches - 1));
  }
  for (int link = 0; link < fabric.links_per_slice(); ++link) {
    if (fabric.link(link).optical_switch != fault.optical_switch() || fabric.link(link).direction < 0) continue;
    for (int slice = 0; slice < fabric.slices(); ++slice) {
      if (!fault.has_slice() || slice == fault.slice()) add_cable(fabric, slice, link, interval);
    }
  }
}

void Faults::add_cable(const Fabric& fabric, int slice, int link, const Interval& interval) {
  for (const int half : {link, fabric.link(link).reverse}) links_[fabric.link_id(slice, half)].push_back(interval);
}

void Faults::add_cables_of(const Fabric& fabric, int slice, Node node, const Interval& interval) {
  for (int link = fabric.first_link(node); link < fabric.first_link(node + 1); ++link)
    add_cable(fabric, slice, link, interval);
}

void Faults::add_cables_between(const Fabric& fabric, int slice, const Fault::Ends& ends, const Interval& interval) {
  const Node from = node_named(fabric, ends.from(), "cable.from");
  const Node to = node_named(fabric, ends.to(), "cable.to");
  bool is_joined = false;
  for (int link = fabric.first_link(from); link < fabric.first_link(from + 1); ++link) {
    if (fabric.link(link).to != to) continue;
    add_cable(fabric, slice, link, interval);
    is_joined = true;
  }
  if (!is_joined)
    throw InputError("cable", "no cable joins these two", "`podsim topology --graphviz` lists the cables");
}

void Faults::add_chip(const Fabric& fabric, ChipId chip, const Interval& interval) {
  chips_[chip].push_back(interval);
  if (interval.factor > 0) return;
  // A dead chip forwards nothing either.
  add_cables_of(fabric, fabric.slice_of(chip), fabric.node_of(chip), interval);
  for (const Way way : {Way::kOut, Way::kIn}) links_[fabric.pcie_link(chip, way)].push_back(interval);
  for (int core = 0; fabric.devices_per_chip() > 1 && core < fabric.devices_per_chip(); ++core) {
    links_[fabric.die_to_die_link(fabric.device_id(chip, core))].push_back(interval);
  }
}

void Faults::find_changes(const Layout& layout) {
  std::set<Duration> times = {Duration::zero()};
  for (const Fault& fault : layout.faults()) times.insert({to_duration(fault.at()), to_duration(fault.until())});
  for (const Duration time : times) {
    std::vector<LinkId> dead;
    for (const auto& [link, history] : links_) {
      if (factor_at(history, time) == 0) dead.push_back(link);
    }
    const auto set = std::find(dead_link_sets_.begin(), dead_link_sets_.end(), dead) - dead_link_sets_.begin();
    if (set == kMostRouteSets) {
      throw InputError("faults",
                       fmt::format("these faults pass the limit of {} different sets of dead links", kMostRouteSets),
                       "let links die at fewer different times");
    }
    if (set == std::ssize(dead_link_sets_)) dead_link_sets_.push_back(std::move(dead));
    changes_.push_back({time, DeadLinkSetId(set)});
  }
}

double Faults::link_factor(LinkId link, Duration time) const {
  const auto found = links_.find(link);
  return found == links_.end() ? 1 : factor_at(found->second, time);
}

double Faults::factor_at(const History& history, Duration time) {
  double factor = 1;
  for (const Interval& interval : history)
    factor *= interval.from <= time && time < interval.until ? interval.factor : 1;
  return factor;
}

std::uint64_t Faults::fingerprint(const History& history) {
  std::uint64_t sum = 0;
  for (const Interval& interval : history)
    sum += mix_real(mix(mix(0, interval.from.count()), interval.until.count()), interval.factor);
  return sum;
}

}  // namespace podsim
