#pragma once

#include <optional>

#include "models/program/program.pb.h"
#include "models/workloads/hlo/module/replica_groups.h"
#include "models/workloads/profile/lone_instruction.h"
#include "models/workloads/profile/profile.h"

namespace podsim {

// Each collective lists its devices, so one wrong digit could otherwise take gigabytes.
inline constexpr int kMostProfiledDevices = 1 << 18;

struct ProfiledCollective {
  Collective::Kind kind;
  double size;
  std::optional<hlo::Groups> groups;  // Or a permute's pairs. The text of a fusion or an async call has neither.
  int group_size = 0;                 // As its shapes imply; zero if they do not.

  int least_devices() const;  // The fewest that its groups or its shapes imply.
};

// The collective that an op runs or starts, if it does. `module` is null unless the profile holds it.
std::optional<ProfiledCollective> collective_of(const ProfiledInstruction& profiled, const LoneInstruction& lone,
                                                const hlo::Module* module);

}  // namespace podsim
