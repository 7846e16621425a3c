#pragma once

#include <array>
#include <optional>
#include <vector>

#include "models/pod/prepare/folded_plan.h"
#include "models/pod/result/run_record.h"

namespace podsim {

// An op of a program in which only communication runs beside the TensorCore, with all that is needed to issue it.
// Allocations and frees take no time, so those in a row are one step.
struct Step {
  enum class Kind : std::uint8_t { kMemory, kKernel, kDelay, kCommunication, kBeginRepeat, kEndRepeat };

  Kind kind = Kind::kMemory;
  bool async = false;
  bool fence = false;
  TimeCategory category = TimeCategory::kDelay;
  OpId op;
  int name = -1;  // Names are numbered among those of async communication, for which alone an op may have to wait.
  int jump = 0;   // From the end of a repeat back to its first step.
  ParticipantMapId participants;
  std::int64_t times = 0;
  std::vector<int> after;
  std::vector<OpId> memory_ops;

  // Of a kernel on a healthy device, in seconds.
  double latency = 0;
  double launch = 0;
  double alone = 0;
  double work = 0;
  double hbm_share = 0;               // Of the sustained rate, while it works.
  std::array<double, kUnits> busy{};  // Each unit's time at its nominal rate.
};

struct Steps {
  std::vector<std::vector<Step>> of_program;  // By program class.
  IdVector<OpId, int> name_of;                // As in its step.
  int names = 0;
};

// None if some op needs the general executor, or a chip dies for good.
std::optional<Steps> steps_of(const FoldedPlan& plan);

// What a class of devices holds, which in such a program does not depend on time.
MemoryUse memory_in_program_order(const FoldedPlan& plan, const std::vector<Step>& steps);

}  // namespace podsim
