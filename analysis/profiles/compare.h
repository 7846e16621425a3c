#pragma once

#include "analysis/profiles/comparison.pb.h"
#include "engine/base/notices.h"
#include "models/pod/pod.h"
#include "models/workloads/profile/describe.h"

namespace podsim {

// Predicts each op of a profile on the pod, and sets it beside the measured time. With `workload.module`, only the ops
// of that module.
Comparison compare_profile(const Profile& profile, const DescribedProfile& described, const ProfileWorkload& workload,
                           const Pod& pod, const MeshSpec& mesh, Notices notices = {});

// Instructions of one kind differ only in their number, as in unrolled layers.
std::string kind_key(const Comparison::Instruction& op);

}  // namespace podsim
