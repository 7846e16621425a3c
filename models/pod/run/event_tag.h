#pragma once

#include "engine/sim/engine.h"

namespace podsim {

// An op that a device has issued, and that has not ended.
using IssuedOpId = Id<struct IssuedOpTag>;
using RendezvousId = Id<struct RendezvousTag>;

// What an executor's activity stands for.
struct EventTag {
  enum Kind : std::uint8_t { kOpEnds, kOpMayStart, kPhaseEnds };

  Kind kind;
  int index;  // Of the rendezvous if a phase ends, and otherwise of the issued op.

  Engine::Tag pack() const { return Engine::Tag{index} << 2 | kind; }
  static EventTag unpack(Engine::Tag tag) { return {static_cast<Kind>(tag & 3), static_cast<int>(tag >> 2)}; }
};

}  // namespace podsim
