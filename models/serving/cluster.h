#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "models/serving/costs/step_costs.h"
#include "models/serving/gap_histogram.h"
#include "models/serving/observer.h"

namespace podsim::serving {

// What came of one stream of requests.
struct Record {
  std::vector<RequestTimes> requests;
  GapHistogram gaps;
  Duration time{};
  std::int64_t events = 0;

  StepCost work;              // Summed over all stages of all replicas.
  double prompt_seconds = 0;  // The part of its time that is spent on prompts.
  double decode_steps = 0;
  double decoded_requests = 0;  // Summed over those steps.

  int preemptions = 0;
  int restarts = 0;
  std::int64_t prefix_hit_tokens = 0;
  std::int64_t cache_peak = 0;
  double transfer_bytes = 0;
  double transfer_dcn_bytes = 0;
};

struct Listeners {
  Observer* observer = nullptr;
  std::function<void(double)> progress;  // Told now and then of the share of tokens that are made.

  // Told of each request that ends. If it returns false, the run is given up.
  std::function<bool(const Request&, const RequestTimes&)> goes_on;
};

// Serves the requests on all replicas, which share one clock and one fabric. With `clients`, each of those sends its
// next request when its last one ends. Throws a StuckError if faults leave requests with no way to end.
std::optional<Record> run_cluster(const ServingWorkload& workload, const Limits& limits, StepCosts& costs,
                                  const std::vector<Request>& requests, std::optional<int> clients,
                                  const Listeners& listeners);

}  // namespace podsim::serving
