#include "topology/describe.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "engine/base/text.h"
#include "topology/graph/bisection.h"
#include "topology/graph/slice_graph.h"

namespace podsim {
namespace {

void measure_distances(const Fabric& fabric, TopologyReport& report) {
  const int chips = fabric.chips_per_slice();
  int diameter = 0;
  double hops = 0;
  double pairs = 0;
  if (fabric.style() == Fabric::Style::kTorus && !fabric.twisted()) {
    // Distance is a sum over axes, so its mean is too.
    for (int axis = 0; axis < kAxes; ++axis) {
      const double n = fabric.shape()[axis];
      diameter += static_cast<int>(fabric.wrap()[axis] ? n / 2 : n - 1);
      hops += chips * (fabric.wrap()[axis] ? std::floor(n * n / 4) / n : (n * n - 1) / (3 * n));
    }
    pairs = chips - 1;
  } else {
    const SliceGraph graph(fabric);
    const int sources = fabric.style() == Fabric::Style::kGraph ? chips : 1;  // Others are vertex-transitive.
    for (Node source = 0; source < sources; ++source) {
      const std::vector<int> distances = graph.hops_from(source);
      for (Node chip = 0; chip < chips; ++chip) {
        if (distances[chip] <= 0) continue;
        diameter = std::max(diameter, distances[chip]);
        hops += distances[chip];
        ++pairs;
      }
    }
  }
  report.set_diameter(diameter);
  report.set_mean_hops(pairs > 0 ? hops / pairs : 0);
}

std::string where_axis_lands(const Fabric& fabric, const Placement& placement, int axis) {
  const MeshAxis& logical = placement.axes()[axis];
  std::array<std::set<int>, kAxes> coordinates;
  std::set<int> cores;
  std::set<int> domains;
  for (int step = 0; step < logical.in_slice; ++step) {
    const DeviceId device = placement.shifted(placement.device_of(0), axis, step);
    for (int i = 0; i < kAxes; ++i) coordinates[i].insert(fabric.position(fabric.chip_of(device))[i]);
    cores.insert(device % fabric.devices_per_chip());
    domains.insert(fabric.domain_of(fabric.chip_of(device)));
  }
  std::vector<std::string> parts;
  if (logical.across_slices > 1) parts.push_back(fmt::format("{} slices, over DCN", logical.across_slices));
  if (domains.size() > 1) parts.push_back(fmt::format("{} hosts, over DCN", domains.size()));
  for (int i = 0; i < kAxes; ++i) {
    const auto count = std::ssize(coordinates[i]);
    if (count == 1) continue;
    const int stride = *std::next(coordinates[i].begin()) - *coordinates[i].begin();
    if (count == fabric.shape()[i]) {
      parts.push_back(fmt::format("all of {}{}", kAxisNames[i], fabric.wrap()[i] ? " (wraps)" : ""));
    } else {
      parts.push_back(
          fmt::format("{} of {}{}", count, kAxisNames[i], stride > 1 ? fmt::format(" ({} apart)", stride) : ""));
    }
  }
  if (cores.size() > 1) parts.emplace_back("both devices of a chip");
  return parts.empty() ? "one device" : join(parts);
}

}  // namespace

TopologyReport describe_topology(const Fabric& fabric, const Placement& placement) {
  TopologyReport report;
  report.set_chips(fabric.chips());
  report.set_devices(fabric.devices());
  report.set_hosts(fabric.slices() * ((fabric.chips_per_slice() - 1) / fabric.spec().chips_per_host() + 1));
  report.set_vms(fabric.slices() * fabric.hosts_per_slice());
  report.set_slices(fabric.slices());
  for (int axis = 0; axis < (fabric.spec().torus_dimensions() == kAxes || fabric.shape()[2] > 1 ? kAxes : 2); ++axis) {
    report.add_shape(fabric.shape()[axis]);
    report.add_wrap(fabric.wrap()[axis]);
  }
  report.set_twisted(fabric.twisted());
  const auto links = fabric.slice_links();
  const auto is_optical = [](const Link& link) { return link.kind == LinkKind::kOptical; };
  report.set_links(std::int64_t{fabric.slices()} * fabric.ici_links());
  report.set_optical_links(fabric.slices() * std::count_if(links.begin(), links.end(), is_optical));
  report.set_family(std::string(fabric.family()));
  report.set_switches(fabric.slices() * static_cast<int>(fabric.switches().size()));
  report.set_bisection_bandwidth(bisection_bandwidth(fabric));
  measure_distances(fabric, report);
  for (int axis = 0; axis < std::ssize(placement.axes()); ++axis) {
    if (placement.axes()[axis].size() == 1) continue;
    TopologyReport::Axis& entry = *report.add_mesh();
    entry.set_name(placement.axes()[axis].name);
    entry.set_size(placement.axes()[axis].size());
    entry.set_lands_on(where_axis_lands(fabric, placement, axis));
  }
  return report;
}

std::string to_graphviz(const Fabric& fabric, const Placement& placement) {
  static constexpr std::array<std::string_view, kAxes> kColours = {"#d55e00", "#009e73", "#0072b2"};
  std::string dot = "graph slice {\n  layout=neato;\n  node [shape=box, style=rounded, fontsize=9];\n";
  for (Node node = 0; node < fabric.nodes(); ++node) {
    if (node >= fabric.chips_per_slice()) {
      const std::string name = printable(fabric.switches()[node - fabric.chips_per_slice()]);
      dot += fmt::format("  {} [label=\"{}\", shape=diamond, style=solid];\n", node,
                         replace_all(replace_all(name, "\\", "\\\\"), "\"", "\\\""));
      continue;
    }
    const auto [x, y, z] = fabric.position(node);
    std::vector<std::string> ranks(fabric.devices_per_chip());
    for (int core = 0; core < std::ssize(ranks); ++core) {
      ranks[core] = std::to_string(placement.rank_of(fabric.device_id(fabric.chip_id(0, node), core)));
    }
    const bool on_grid = fabric.style() == Fabric::Style::kTorus;
    dot += fmt::format("  {} [label=\"{},{},{}\\ndevice {}\"{}];\n", node, x, y, z, join(ranks),
                       on_grid ? fmt::format(", pos=\"{:g},{:g}!\"", 4 * x + 0.9 * z, 3 * y + 0.6 * z) : "");
  }
  for (int id = 0; id < fabric.ici_links(); ++id) {
    const Link& link = fabric.link(id);
    if (link.reverse < id) continue;
    dot += fmt::format("  {} -- {} [color=\"{}\"{}];\n", link.from, link.to, link.axis ? kColours[*link.axis] : "black",
                       link.optical_switch ? fmt::format(", style=dashed, tooltip=\"switch {}\"", *link.optical_switch)
                       : link.kind == LinkKind::kOptical ? ", style=dashed"
                                                         : "");
  }
  return dot + "}\n";
}

}  // namespace podsim
