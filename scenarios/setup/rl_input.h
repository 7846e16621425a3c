#pragma once

#include <string>
#include <vector>

#include "models/rl/rl.pb.h"
#include "scenarios/setup/front_ends.h"
#include "scenarios/setup/jobs.h"

namespace podsim {

inline constexpr const char* kRlField = "workload.rl";

// The chips of each rl::Job. Errors name fields of the scenario, here and below.
std::vector<JobSite> allot_rl_chips(const RlWorkload& work, const Pod& system);

// The trainer's step on its mesh, with the model, the batch and the length that the samples give it.
PlacedModel place_trainer(const RlWorkload& work, const serving::Traffic& samples, const Pod& pod, InputFiles& files,
                          Notices& notices);

struct LoweredRl {
  std::vector<JobSite> sites;
  std::vector<LoweredWorkload> jobs;
  Yield yield;
  RlSummary summary;  // What is known of it before the run.
};

// The workload gets the meshes that it leaves open.
LoweredRl lower_rl(RlWorkload& work, const FrontEndInput& input);

}  // namespace podsim
