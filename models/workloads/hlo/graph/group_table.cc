#include "models/workloads/hlo/graph/group_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "engine/base/quantity.h"
#include "engine/base/text.h"

namespace podsim::hlo {
namespace {

// Collectives with less than this share of all bytes do not shape the mesh.
constexpr double kStrayShare = 0.002;

// The strides at which axes must begin and end for device 0's group to lie along whole axes. None if it cannot.
std::set<int> axis_bounds(std::vector<int> group) {
  std::ranges::sort(group);
  std::set<int> bounds;
  for (std::size_t block = 1; block < group.size();) {
    const int stride = group[block] - group[0];
    std::size_t size = 2;
    while (size * block < group.size() && group[size * block] - group[0] == static_cast<std::int64_t>(size) * stride)
      ++size;
    if (stride == 0) return {};
    bounds.insert({stride, stride * static_cast<int>(size)});
    block *= size;
  }
  return bounds;
}

// Whether all pairs move by the same step along one axis, perhaps going round at its end.
bool is_shift(const Groups& pairs) {
  std::set<int> steps;
  for (const auto& pair : pairs) steps.insert(pair.back() - pair.front());
  return steps.size() <= 2;
}

// The chain of devices that a shift leads along from its lowest one.
std::vector<int> chain_of(const Groups& pairs) {
  std::multimap<int, int> neighbours;
  for (const auto& pair : pairs) neighbours.insert({{pair.front(), pair.back()}, {pair.back(), pair.front()}});
  std::vector<int> chain = {neighbours.begin()->first};
  std::set<int> seen = {chain.front()};
  for (std::size_t i = 0; i < chain.size(); ++i) {
    for (auto [next, end] = neighbours.equal_range(chain[i]); next != end; ++next) {
      if (seen.insert(next->second).second) chain.push_back(next->second);
    }
  }
  return chain;
}

}  // namespace

void write_groups(const Groups& groups, google::protobuf::RepeatedPtrField<DeviceGroup>& written) {
  for (const auto& group : groups) written.Add()->mutable_devices()->Add(group.begin(), group.end());
}

Groups ring_of_pairs(int devices) {
  Groups pairs;
  pairs.reserve(devices);
  for (int device = 0; device < devices; ++device) pairs.push_back({device, (device + 1) % devices});
  return pairs;
}

GroupTable::GroupTable(const Module& module, const ModuleGraph& graph, const Fabric& fabric, Notices& notices) {
  std::map<std::pair<std::string_view, GroupMode>, int> by_text;
  std::map<Groups, int> by_content;
  for (NodeId id; id < graph.nodes.end_id(); ++id) {
    if (graph.nodes[id].kind != Node::Kind::kCollective) continue;
    const Instruction& instruction = *graph.facts[id].instruction;
    const auto [known, is_new] = by_text.try_emplace({groups_text(instruction), group_mode(instruction)});
    if (is_new) {
      const auto [entry, is_distinct] = by_content.try_emplace(read_groups(module, instruction), all_.size());
      if (is_distinct) all_.push_back(entry->first);
      known->second = entry->second;
      if (devices_in(entry->first) > fabric.devices()) break;  // count_devices() refuses it, so read no more.
    }
    index_of_[id] = known->second;
  }
  devices_ = count_devices(module, fabric, notices);

  // A kernel does not say where its remote writes go.
  const auto ring = static_cast<int>(all_.size());
  for (auto& [id, index] : index_of_) {
    if (graph.facts[id].instruction->opcode != "custom-call") continue;
    if (std::ssize(all_) == ring) all_.push_back(ring_of_pairs(devices_));
    index = ring;
  }
}

int GroupTable::count_devices(const Module& module, const Fabric& fabric, Notices& notices) const {
  std::int64_t count = stated_devices(module).value_or(0);
  for (const Groups& groups : all_) count = std::max<std::int64_t>(count, devices_in(groups));
  const int devices = fabric.devices();
  if (count == 0 && devices > 1)
    notices.warn("assumed_device_count",
                 fmt::format("the module does not say how many devices it is for; each of the {} runs it", devices));
  if (count == 0) return devices;
  if (devices % count == 0 && count % (devices / fabric.slices()) == 0) return static_cast<int>(count);
  throw InputError(
      "path",
      fmt::format("the module is partitioned for {}, but the system has {}", format_count(count, "device"), devices),
      fmt::format("choose a slice of {}, with `slices` for data-parallel copies, or compile the "
                  "program again for {}; see docs/hlo.md",
                  format_count(count, "device"), devices));
}

std::vector<GroupSet> GroupTable::address(ModuleGraph& graph, int devices_per_slice) const {
  std::vector<GroupSet> sets;
  std::set<int> written;
  for (const auto& [id, index] : index_of_) {
    Node& node = graph.nodes[id];
    const Groups& groups = all_[index];
    node.group_size = groups.empty() ? devices_ : static_cast<int>(groups.front().size());
    const auto is_apart = [&](int a, int b) { return a / devices_per_slice != b / devices_per_slice; };
    node.crosses_slices = groups.empty() ? devices_ > devices_per_slice
                                         : std::adjacent_find(groups.front().begin(), groups.front().end(), is_apart) !=
                                               groups.front().end();
    Op op = *node.action;
    Collective& collective = *op.mutable_collective();
    if (collective.kind() == Collective::PERMUTE) {
      write_groups(groups.empty() ? Groups{{0, 0}} : groups, *collective.mutable_pairs());
      // A resharding permute loads links unevenly. Run alone, it leaves all devices alike, and they still fold.
      if (!is_shift(groups) && !(graph.is_compiled && node.is_async)) op.set_fence(true);
    } else if (!groups.empty()) {
      collective.set_group_set(fmt::format("groups{}", index));
      if (written.insert(index).second) {
        GroupSet& set = sets.emplace_back();
        set.set_name(collective.group_set());
        write_groups(groups, *set.mutable_groups());
      }
    }
    node.set_action(std::move(op));
  }
  return sets;
}

std::optional<std::string> GroupTable::infer_mesh(const ModuleGraph& graph, int devices_per_slice) const {
  const auto is_send = [&](const auto& entry) { return graph.facts[entry.first].instruction->opcode == "send"; };
  if (!index_of_.empty() && std::ranges::all_of(index_of_, is_send)) return std::nullopt;
  std::vector<GroupTraffic> traffic;
  traffic.reserve(all_.size());
  for (const Groups& groups : all_) traffic.push_back({groups});
  for (const auto& [id, index] : index_of_) {
    const Node& node = graph.nodes[id];
    const Collective& collective = node.action->collective();
    traffic[index].bytes += static_cast<double>(collective.size()) * graph.executions(node.region);
    traffic[index].is_pairs = collective.kind() == Collective::PERMUTE;
  }
  return mesh_for(std::move(traffic), devices_per_slice);
}

std::string mesh_for(std::vector<GroupTraffic> traffic, int devices_per_slice) {
  double total = 0;
  for (const GroupTraffic& own : traffic) total += own.bytes;
  std::ranges::stable_sort(traffic, [](const GroupTraffic& a, const GroupTraffic& b) { return a.bytes > b.bytes; });
  std::set<int> bounds = {1, devices_per_slice};
  for (const auto& [groups, bytes, is_pairs] : traffic) {
    if (bytes < kStrayShare * total || groups.empty() || (is_pairs && !is_shift(groups))) continue;
    for (const int bound : axis_bounds(is_pairs ? chain_of(groups) : groups.front())) {
      const auto nests = [&](int other) { return std::max(bound, other) % std::min(bound, other) == 0; };
      if (bound < devices_per_slice && std::ranges::all_of(bounds, nests)) bounds.insert(bound);
    }
  }
  std::vector<std::string> axes;
  for (auto outer = bounds.rbegin(); std::next(outer) != bounds.rend(); ++outer) {
    axes.push_back(fmt::format("axis{}={}", axes.size(), *outer / *std::next(outer)));
  }
  return axes.empty() ? "axis0=1" : join(axes, ",");
}

}  // namespace podsim::hlo
