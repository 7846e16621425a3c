#pragma once

#include "engine/base/notices.h"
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

// The chip or slice that recorded a profile, if the workload or the file says. Otherwise it warns.
std::optional<std::string> recorded_on(const ProfileWorkload& workload, const Profile& profile, Notices& notices);

// The built-in chip of such a name.
const Chip& chip_named_by(const std::string& recorded_on);

struct ReplayedStep {
  ShardedStep step;
  std::shared_ptr<const Pod> recorded_on;
};

// The replay of the scenario's profile on its pod.
ReplayedStep lower_profile(const Scenario& scenario, const Pod& pod, InputFiles& files, Notices& notices);

}  // namespace podsim
