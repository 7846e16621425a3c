#pragma once

#include "models/pod/pod.h"
#include "models/workloads/network/network.pb.h"

namespace podsim {

// Dense weights are replicated and the batch is split. Embedding tables are split over all devices, which look up rows
// for everyone and hand them over in an all-to-all. Errors name fields of the workload.
Program lower_network(const NetworkWorkload& workload, const Pod& pod);

}  // namespace podsim
