#pragma once

#include "models/workloads/profile/replay.h"
#include "scenarios/input/files.h"
#include "scenarios/scenario.pb.h"

namespace podsim {

struct LoadedProfile {
  Profile measured;
  DescribedProfile described;
};

// Reads a profile's file, or the newest in the profiler's folder. Errors name fields of `workload`.
std::shared_ptr<const LoadedProfile> load_profile(const ProfileWorkload& workload, const DeviceModel& device,
                                                  InputFiles& files);

// The replay of a profile on the pod that `system` describes. It fills in `recorded_on`, if a name can say it.
ReplayedStep lower_profile(ProfileWorkload& workload, const System& system, const Pod& pod, InputFiles& files);

}  // namespace podsim
