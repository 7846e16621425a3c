#pragma once

#include "engine/sim/engine.h"

namespace podsim {

// An op that a device has issued, and that has not ended.
using IssuedOpId = Id<struct IssuedOpTag>;
using RendezvousId = Id<struct RendezvousTag>;

// What an executor's activity stands for.
struct EventTag {
  enum Kind : std::uint8_t {
    kOpEnds,
    kOpMayStart,
    kOpIsDispatched,
    kDeviceResumes,
    kRendezvousBegins,
    kPhaseCrossedLinks,
    kPhasePassedHbm,
    kFlowArrives,
    kFlowCrossedLinks,
    kFlowPassedHbm,
    kFlowJoinsConvoy,
    kConvoyDelivers,
  };

  Kind kind;
  int index;  // Of the issued op, the device, the rendezvous, the sender, the flow or the convoy.

  Engine::Tag pack() const { return Engine::Tag{index} << 4 | kind; }
  static EventTag unpack(Engine::Tag tag) { return {static_cast<Kind>(tag & 15), static_cast<int>(tag >> 4)}; }
};

}  // namespace podsim
