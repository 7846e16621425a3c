#pragma once

#include <string>
#include <vector>

#include "engine/sim/time.h"
#include "models/pod/prepare/addressing.h"

namespace podsim {

// One op of a program, resolved for one pod. Steps stand in the order of the text: a repeat, then its body.
struct Step {
  const Op* op;
  int parent = kNone;    // The enclosing repeat.
  int position = 0;      // Among its siblings.
  int body_end = 0;      // Of a repeat: the step after its body.
  int audience = kNone;  // Who runs it.
  int name = kNone;      // The slot of its name, if any op refers to that.
  int freed = kNone;     // The slot of the name that it frees.
  int cost = kNone;
  int family = kNone;
  int pattern = kNone;
  bool async = false;
  bool fence = false;
  std::int64_t bytes = 0;
  Duration wait{};        // A delay's length, or a transfer's start.
  double executions = 1;  // On each device that runs it.
  std::vector<int> after;

  bool is_exchange() const { return pattern != kNone; }
  bool is_repeat() const { return op->has_repeat(); }
};

struct Steps {
  std::vector<Step> all;
  std::vector<OpCost> costs;
  int names = 0;

  // Its field within the program, such as "ops[2].repeat.ops[0]".
  std::string field_of(int step) const;

  // For messages: its kind, its name and where it comes from.
  std::string describe(int step) const;
};

// The op's field in a scenario, or the kind of its collective.
std::string kind_of(const Op& op);

// Errors name fields of the program.
Steps resolve_steps(const Program& program, const DeviceModel& device, Addressing& addressing, Exchanges& exchanges,
                    Warnings& warnings);

}  // namespace podsim
