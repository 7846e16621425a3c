#pragma once

#include "engine/base/notices.h"
#include "models/pod/pod.h"
#include "models/serving/traffic/requests.h"
#include "topology/placement/placement.h"

// What a serving workload takes from its stack. Errors name the workload's fields.
namespace podsim::serving {

// Fills in the defaults that the stack gives, and warns of fields that have no effect.
void complete_serving(ServingWorkload& workload, const Architecture& model, const Pod& pod, const Placement& placement,
                      Notices& notices);

// The settings that a complete workload is served with, its `model_len` and `page_tokens` among them.
// `published_length` is the longest sequence that the model was published for.
Server server_of(const ServingWorkload& workload, const Architecture& model, std::optional<int> published_length,
                 const Traffic& traffic, const Pod& pod, Notices& notices);

}  // namespace podsim::serving
