#include "models/pod/prepare/communicators.h"

#include "engine/base/hash.h"

namespace podsim {

CommunicatorId Communicators::find_or_add(Communicator communicator, std::uint64_t distinction) {
  if (communicator.kind == Communicator::Kind::kOneSided)  // Nobody else has to find it.
    return communicators_.add(std::move(communicator));
  const bool is_group = communicator.kind == Communicator::Kind::kGroup;
  std::uint64_t members = 0;
  for (const DeviceId device : communicator.members)
    members = is_group ? members + mix(0, device) : mix(members, device);
  const std::uint64_t key = mix(mix(members, static_cast<int>(communicator.kind)), distinction);
  const auto [entry, is_new] = by_fingerprint_.try_emplace(key, communicators_.end_id());
  if (is_new) communicators_.add(std::move(communicator));
  return entry->second;
}

ParticipantMapId Communicators::add_groups(GroupList list) {
  const ParticipantMapId map = maps_.add({});
  Groups& groups = groups_[map];
  for (const std::vector<DeviceId>& members : list.groups) {
    const CommunicatorId id =
        find_or_add({Communicator::Kind::kGroup, members, list.unbuilt_members}, list.axes_across_slices);
    groups.communicators.push_back(id);
    for (const DeviceId device : members) maps_[map].participants.push_back({device, id});
  }
  groups.list = std::move(list);
  return map;
}

ParticipantMapId Communicators::add_channels(std::span<const Channel> channels, Communicator::Kind kind,
                                             std::int64_t tag, bool receives) {
  ParticipantMap map{.receives = receives};
  for (const auto& [from, to] : channels) {
    const CommunicatorId id = find_or_add({.kind = kind, .members = {from, to}, .tag = tag}, tag);
    map.participants.push_back({receives ? to : from, id});
  }
  return maps_.add(std::move(map));
}

}  // namespace podsim
