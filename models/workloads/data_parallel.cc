#include "models/workloads/data_parallel.h"

#include <fmt/format.h>

#include "engine/base/quantity.h"
#include "models/program/ops.h"

namespace podsim {
namespace {

constexpr const char* kOwnReplica = "replica";
constexpr const char* kAcrossReplicas = "across replicas";

void repeat_groups(google::protobuf::RepeatedPtrField<DeviceGroup>& groups, const Replication& replication) {
  const int own = groups.size();
  for (int replica = 1; replica < replication.replicas; ++replica) {
    for (int index = 0; index < own; ++index) {
      DeviceGroup& copy = *groups.Add();
      for (const int device : groups[index].devices()) copy.add_devices(device + replica * replication.devices);
    }
  }
}

// Returns whether any collective was of all devices, and so is now of its own replica.
bool replicate_ops(google::protobuf::RepeatedPtrField<Op>& ops, const Replication& replication) {
  bool is_any_of_all = false;
  for (Op& op : ops) {
    if (op.has_repeat()) is_any_of_all |= replicate_ops(*op.mutable_repeat()->mutable_ops(), replication);
    if (!op.has_collective()) continue;
    Collective& collective = *op.mutable_collective();
    repeat_groups(*collective.mutable_pairs(), replication);
    repeat_groups(*collective.mutable_groups(), replication);
    if (collective.has_group_set() || !collective.pairs().empty() || !collective.groups().empty()) continue;
    collective.set_group_set(kOwnReplica);
    is_any_of_all = true;
  }
  return is_any_of_all;
}

}  // namespace

void replicate(Program& program, const Replication& replication) {
  if (replication.replicas == 1) return;
  if (replicate_ops(*program.mutable_ops(), replication)) {
    GroupSet& set = *program.add_group_sets();
    set.set_name(kOwnReplica);
    DeviceGroup& all = *set.add_groups();
    for (int device = 0; device < replication.devices; ++device) all.add_devices(device);
  }
  for (GroupSet& set : *program.mutable_group_sets()) repeat_groups(*set.mutable_groups(), replication);
}

void add_gradient_all_reduce(Program& program, const Replication& replication, double bytes, std::string_view field) {
  const std::string copies = fmt::format("the step is for {} devices, and runs as {} data-parallel replicas",
                                         format_count(replication.devices), format_count(replication.replicas));
  if (bytes <= 0) {
    return program.add_assumptions(
        fmt::format("{}, which exchange no gradients; to add their all-reduce, give {}", copies, field));
  }
  program.add_assumptions(
      fmt::format("{}; an all-reduce of {} of gradients on each device is added at its end, with no overlap; to change "
                  "that size, give {}",
                  copies, format_bytes(bytes), field));
  GroupSet& set = *program.add_group_sets();
  set.set_name(kAcrossReplicas);
  for (int device = 0; device < replication.devices; ++device) {
    DeviceGroup& group = *set.add_groups();
    for (int replica = 0; replica < replication.replicas; ++replica)
      group.add_devices(device + replica * replication.devices);
  }
  Op& op = *program.add_ops();
  op.set_name("gradient all-reduce");
  op.set_fence(true);
  op.mutable_collective()->set_kind(Collective::ALL_REDUCE);
  op.mutable_collective()->set_size(ops::whole(bytes));
  op.mutable_collective()->set_group_set(kAcrossReplicas);
}

}  // namespace podsim
