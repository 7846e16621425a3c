#pragma once

#include "engine/sim/engine.h"

namespace podsim {

// What an activity of the engine stands for.
struct EventTag {
  enum Kind : std::uint8_t { kOpEnds, kOpMayStart, kLegEnds, kFaultsChange };

  Kind kind;
  int index;

  Engine::Tag pack() const { return Engine::Tag{index} << 2 | kind; }
  static EventTag unpack(Engine::Tag tag) { return {static_cast<Kind>(tag & 3), static_cast<int>(tag >> 2)}; }
};

}  // namespace podsim
