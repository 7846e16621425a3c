#pragma once

#include "models/serving/replica.h"
#include "models/serving/serving.pb.h"

namespace podsim {

struct ServingOutcome {
  ServingSummary summary;
  std::vector<Request> requests;
  Duration time{};
  ReplicaTotals totals;  // Summed over replicas, but for the peak.
  double weight_bytes = 0;
  double working_bytes = 0;
};

// The requests of a workload that has no trace. It fills in defaults; errors name its fields.
std::vector<Request> draw_requests(ServingWorkload& workload);

// Hands requests to the replicas in turn. With a target, it also searches for the highest Poisson rate that meets it.
ServingOutcome serve(const ServingWorkload& workload, std::vector<Request> requests, StepCosts& costs,
                     double hbm_capacity, Warnings& warnings);

}  // namespace podsim
