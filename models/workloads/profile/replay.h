#pragma once

#include "models/pod/pod.h"
#include "models/workloads/profile/describe.h"

namespace podsim {

// What a profile was recorded on.
struct RecordedSystem {
  DeviceModel device;
  bool has_same_wiring;  // As the pod that replays it, apart from the pod's size and faults.
};

struct ReplayedStep {
  Program program;
  bool is_scaled;  // To another chip than the one that recorded it.
};

// The index of the module that `workload` chooses. Errors name its fields.
std::size_t chosen_module(const Profile& profile, const ProfileWorkload& workload);

// A typical execution of one module, as a program for the pod. On the system that recorded it, each op takes its
// measured time. On another chip, a kernel's time is scaled by the ratio of its predictions on the two; on another
// network, collectives are simulated. A pod with a multiple of the module's devices runs data-parallel replicas of it.
ReplayedStep replay_profile(const Profile& profile, const DescribedProfile& described, const ProfileWorkload& workload,
                            const RecordedSystem& recorded, const Pod& pod);

}  // namespace podsim
