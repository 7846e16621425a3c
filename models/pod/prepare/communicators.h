#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include "models/pod/ids.h"
#include "topology/graph/fabric.h"

namespace podsim {

// Devices that communicate together. The k-th op that each member issues on a communicator meets the k-th of the
// others.
struct Communicator {
  enum class Kind : std::uint8_t {
    kGroup,
    kChannel,   // A sender, then a receiver.
    kOneSided,  // The same, but the receiver issues nothing.
  };

  Kind kind;
  std::vector<DeviceId> members;
  int unbuilt_members = 0;  // In slices that are not built.
  std::int64_t tag = 0;

  int size() const { return static_cast<int>(members.size()) + unbuilt_members; }
};

// The communicator on which each device issues some op. A device that is not listed skips the op.
struct ParticipantMap {
  struct Participant {
    DeviceId device;
    CommunicatorId communicator;
  };

  std::vector<Participant> participants;
  bool receives = false;
};

// The groups of a collective, each in the order that the program gives.
struct GroupList {
  std::vector<std::vector<DeviceId>> groups;
  int unbuilt_members = 0;               // Of each group.
  std::uint64_t axes_across_slices = 0;  // Tells apart groups that differ only in slices that are not built.
};

// Who communicates with whom in one program. Ops that name the same devices get the same communicator.
class Communicators {
 public:
  struct Channel {
    DeviceId from;
    DeviceId to;
  };
  struct Groups {
    GroupList list;
    std::vector<CommunicatorId> communicators;  // One for each group.
  };

  ParticipantMapId add_groups(GroupList list);
  ParticipantMapId add_channels(std::span<const Channel> channels, Communicator::Kind kind, std::int64_t tag,
                                bool receives);

  const IdVector<CommunicatorId, Communicator>& all() const { return communicators_; }
  const IdVector<ParticipantMapId, ParticipantMap>& maps() const { return maps_; }
  const Groups& groups(ParticipantMapId map) const { return groups_.at(map); }

 private:
  CommunicatorId find_or_add(Communicator communicator, std::uint64_t distinction);

  IdVector<CommunicatorId, Communicator> communicators_;
  std::unordered_map<std::uint64_t, CommunicatorId> by_fingerprint_;
  IdVector<ParticipantMapId, ParticipantMap> maps_;
  std::map<ParticipantMapId, Groups> groups_;
};

}  // namespace podsim
