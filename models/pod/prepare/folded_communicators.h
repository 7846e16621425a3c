#pragma once

#include <optional>
#include <span>
#include <vector>

#include "models/pod/folding.h"
#include "models/pod/prepare/communicators.h"

namespace podsim {

using SequenceCounterId = Id<struct SequenceCounterTag>;

// The classes of communicators, and which of them each class of devices joins for an op.
class FoldedCommunicators {
 public:
  struct Participant {
    DeviceClassId device;
    CommunicatorClassId communicator;
    std::optional<SequenceCounterId> counter;  // Numbers the ops that it issues; none if it waits for nobody.
  };
  struct Class {
    Communicator first;  // It stands for the others.
    int arrivals;        // How many participants make a rendezvous complete.
  };

  FoldedCommunicators() = default;
  FoldedCommunicators(const Communicators& communicators, const Classes& classes, const Folding& folding);

  const IdVector<CommunicatorClassId, Class>& classes() const { return classes_; }
  int sequence_counters() const { return counters_; }

  // In the order of their device classes.
  std::span<const Participant> participants(ParticipantMapId map) const {
    return std::span(participants_).subspan(first_of_map_[map], first_of_map_[map + 1] - first_of_map_[map]);
  }

  // Null if the device takes no part.
  const Participant* find(ParticipantMapId map, DeviceClassId device) const;

 private:
  IdVector<CommunicatorClassId, Class> classes_;
  std::vector<Participant> participants_;
  std::vector<std::size_t> first_of_map_;
  int counters_ = 0;
};

}  // namespace podsim
