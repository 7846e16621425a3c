#pragma once

#include <string>
#include <vector>

#include "models/pod/pod.h"
#include "models/serving/serving.pb.h"
#include "scenarios/input/launch/script_text.h"
#include "topology/placement/placement.h"

namespace podsim::vllm {

// A complete serving workload on its system.
struct PricedServer {
  const ServingWorkload& work;
  const Architecture& model;
  const Placement& placement;
  const Pod& pod;
};

// Why vLLM would refuse this server, or has no setting for it.
std::vector<Objection> objections_to(const PricedServer& server);

// Whether the preset was published in a wider type than it is to be served in.
bool needs_fp8_checkpoint(const ModelChoice& choice);

// Whether `vllm bench serve` can send this traffic.
bool can_benchmark(const ServingWorkload& work);

// A script with the server and, if it can, the benchmark. `remark` goes in a comment.
std::string launch_script(const PricedServer& server, const ServingSummary& served, const std::string& remark);

}  // namespace podsim::vllm
