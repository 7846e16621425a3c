#include "models/pod/prepare/folded_communicators.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

namespace podsim {
namespace {

int arrivals_of(const Communicator& communicator, const Folding& folding) {
  if (communicator.kind != Communicator::Kind::kGroup) return communicator.kind == Communicator::Kind::kChannel ? 2 : 1;
  std::set<DeviceClassId> members;
  for (const DeviceId device : communicator.members) members.insert(folding.devices.class_of_built(device));
  return static_cast<int>(members.size());
}

}  // namespace

FoldedCommunicators::FoldedCommunicators(const Communicators& communicators, const Classes& classes,
                                         const Folding& folding) {
  classes_.reserve(classes.count());
  for (const int first : classes.first) {
    const Communicator& communicator = communicators.all()[CommunicatorId(first)];
    classes_.add({communicator, arrivals_of(communicator, folding)});
  }
  std::map<std::tuple<CommunicatorClassId, DeviceClassId, bool>, SequenceCounterId> counters;
  for (const ParticipantMap& map : communicators.maps()) {
    const auto first = std::ssize(participants_);
    first_of_map_.push_back(first);
    for (const auto& [device, communicator] : map.participants) {
      const auto device_class = folding.devices.represented_by(device);
      if (!device_class) continue;
      Participant one{*device_class, CommunicatorClassId(classes.of[communicator])};
      if (classes_[one.communicator].arrivals > 1)
        one.counter = counters.try_emplace({one.communicator, one.device, map.receives}, counters.size()).first->second;
      participants_.push_back(one);
    }
    std::sort(participants_.begin() + first, participants_.end(),
              [](const Participant& a, const Participant& b) { return a.device < b.device; });
  }
  first_of_map_.push_back(participants_.size());
  counters_ = static_cast<int>(counters.size());
}

const FoldedCommunicators::Participant* FoldedCommunicators::find(ParticipantMapId map, DeviceClassId device) const {
  const std::span<const Participant> all = participants(map);
  if (device < std::ssize(all) && all[device].device == device) return &all[device];
  const auto found =
      std::partition_point(all.begin(), all.end(), [&](const Participant& one) { return one.device < device; });
  return found != all.end() && found->device == device ? &*found : nullptr;
}

}  // namespace podsim
