#pragma once

#include <vector>

#include "models/workloads/hlo/module/module.h"

namespace podsim::hlo {

using Groups = std::vector<std::vector<int>>;

// What the numbers in a collective's groups count, by XLA's rules for its channel and its use_global_device_ids.
enum class GroupMode : std::uint8_t { kDevices, kReplicas, kPartitions, kReplicasWithAllPartitions };
GroupMode group_mode(const Instruction& collective);

// The devices of a collective's replica_groups in any of their spellings, or of a permute's or a send's pairs. Empty
// groups stand for all that its mode counts, and stay empty only where those are all devices.
Groups read_groups(const Module& module, const Instruction& collective);

// The text that read_groups reads, so that equal spellings need reading only once.
std::string_view groups_text(const Instruction& collective);

// One more than the highest device that they list.
int devices_in(const Groups& groups);

// The number of devices that the module's header gives.
std::optional<int> stated_devices(const Module& module);

}  // namespace podsim::hlo
