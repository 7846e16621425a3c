#include "models/workloads/profile/profiled_groups.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "models/program/ops.h"
#include "models/workloads/hlo/graph/group_table.h"

namespace podsim {
namespace {

hlo::Groups consecutive_groups(int devices, int size) {
  hlo::Groups groups(devices / size, std::vector<int>(size));
  for (std::size_t i = 0; i < groups.size(); ++i) std::iota(groups[i].begin(), groups[i].end(), i * size);
  return groups;
}

hlo::Groups groups_in(const google::protobuf::RepeatedPtrField<DeviceGroup>& written) {
  hlo::Groups groups;
  for (const DeviceGroup& group : written) groups.emplace_back(group.devices().begin(), group.devices().end());
  return groups;
}

}  // namespace

void address_collectives(const std::map<int, ProfiledCollective>& collectives, DescribedModule& module,
                         Notices& notices) {
  int devices = module.devices.value_or(0);
  std::map<int, const hlo::Groups*> by_size;
  for (const auto& [index, collective] : collectives) {
    devices = std::max(devices, collective.least_devices());
    if (!collective.groups || collective.groups->empty()) continue;
    if (collective.kind != Collective::PERMUTE)
      by_size.try_emplace(static_cast<int>(collective.groups->front().size()), &*collective.groups);
  }
  if (devices > 0) module.devices = devices;

  const auto groups_of = [&](const ProfiledCollective& collective) -> hlo::Groups {
    if (collective.groups) return *collective.groups;
    const int size = collective.group_size;
    if (const auto known = by_size.find(size); known != by_size.end()) return *known->second;
    if (size != devices)
      notices.warn("assumed_groups", "some collectives name no groups in the profile, so theirs are assumed");
    if (collective.kind == Collective::PERMUTE) return hlo::ring_of_pairs(devices);
    return size > 0 && devices % size == 0 ? consecutive_groups(devices, size) : hlo::Groups();
  };
  std::map<hlo::Groups, std::string> names;
  for (const auto& [index, found] : collectives) {
    const hlo::Groups groups = groups_of(found);
    DescribedOp& op = module.ops[index];
    op.group_size = groups.empty() ? devices : static_cast<int>(groups.front().size());
    Collective& collective = *op.actions.emplace_back().mutable_collective();
    collective.set_kind(found.kind);
    collective.set_size(ops::whole(found.size));
    if (found.kind == Collective::PERMUTE) {
      hlo::write_groups(groups.empty() ? hlo::Groups{{0, 0}} : groups, *collective.mutable_pairs());
    } else if (!groups.empty()) {
      const auto [name, is_new] = names.try_emplace(groups, fmt::format("groups{}", names.size()));
      collective.set_group_set(name->second);
      if (!is_new) continue;
      GroupSet& set = module.group_sets.emplace_back();
      set.set_name(name->second);
      hlo::write_groups(groups, *set.mutable_groups());
    }
  }
}

Program program_for_groups(const DescribedModule& module, int devices_per_slice) {
  std::map<std::string, double> bytes;
  for (const DescribedOp& op : module.ops) {
    for (const Op& action : op.actions)
      bytes[action.collective().group_set()] += static_cast<double>(action.collective().size());
  }
  Program program;
  std::vector<hlo::GroupTraffic> traffic;
  for (const GroupSet& set : module.group_sets) {
    *program.add_group_sets() = set;
    traffic.push_back({groups_in(set.groups()), bytes[set.name()]});
  }
  program.set_mesh(hlo::mesh_for(std::move(traffic), devices_per_slice));
  return program;
}

}  // namespace podsim
