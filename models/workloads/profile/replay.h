#pragma once

#include "engine/base/notices.h"
#include "models/pod/pod.h"
#include "models/workloads/data_parallel.h"
#include "models/workloads/profile/describe.h"

namespace podsim {

// What a profile was recorded on.
struct RecordedSystem {
  const Pod& pod;
  std::optional<MeshSpec> mesh;  // Default: inferred from the collectives.
};

// How many devices took part, if the profile shows that. A file holds only one host's, but its collectives name all.
std::optional<int> devices_shown(const Profile& profile, const DescribedProfile& described);

// The index of the module that `workload` chooses. Errors name its fields.
std::size_t chosen_module(const Profile& profile, const ProfileWorkload& workload);

// A typical execution of one module, as a program for the pod. On the system that recorded it, it takes its measured
// time. A kernel's time is scaled by the ratio of its predictions on the two chips. Collectives are simulated, each
// anchored to its measured time. A pod with a multiple of the module's devices runs data-parallel replicas of it.
ShardedStep replay_profile(const Profile& profile, const DescribedProfile& described, const ProfileWorkload& workload,
                           const RecordedSystem& recorded, const Pod& pod, Notices& notices);

}  // namespace podsim
