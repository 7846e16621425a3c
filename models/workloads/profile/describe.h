#pragma once

#include <optional>
#include <vector>

#include "engine/base/notices.h"
#include "models/chips/device_model.h"
#include "models/workloads/profile/profile.h"
#include "models/workloads/profile/profile.pb.h"

namespace podsim {

// What a profiled instruction does, in the ops of a program. It is made without looking at any time.
struct DescribedOp {
  enum class Role : std::uint8_t {
    kWork,
    kStart,       // Its actions go on in the background.
    kFusedStart,  // The same, but the core itself runs the collective's first step.
    kDone,        // It waits for a start's actions.
    kControl,     // A loop or a call, whose work is that of the ops within it.
  };

  Role role = Role::kWork;
  std::vector<Op> actions;
  std::optional<int> start;  // Of a done.
  int group_size = 0;        // Of a collective.
  int idle_cores = 0;        // The cores of a megacore that this op does not use.
  double padding = 1;        // How much larger its arrays are in tiles.
  double narrowness = 1;     // How much larger those tiles are in registers.
  bool needs_lengths = false;
  std::string scope;
  std::string source;
};

struct DescribedModule {
  std::vector<DescribedOp> ops;  // In step with the profiled ones.
  std::vector<GroupSet> group_sets;
  std::optional<int> devices;  // How many it was compiled for, if the profile shows that.
  double hbm_bytes = 0;
  double gradient_bytes = 0;
};

struct DescribedProfile {
  std::vector<DescribedModule> modules;
  int cores_per_device = 1;
  Notices notices;
};

// Ops are lowered as the HLO front end would lower them: from the module where the profile holds it, and otherwise each
// from its own text. The result does not depend on the device's rates.
DescribedProfile describe_profile(const Profile& profile, const ProfileWorkload& workload, const DeviceModel& device);

}  // namespace podsim
