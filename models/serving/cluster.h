#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "models/serving/costs/step_costs.h"
#include "models/serving/observer.h"
#include "models/serving/record.h"

namespace podsim::serving {

struct Listeners {
  Observer* observer = nullptr;
  std::function<void(double)> progress;  // Told now and then of the share of tokens that are made.

  // Told of each request that ends. If it returns false, the run is given up.
  std::function<bool(const Request&, const RequestRecord&)> goes_on;
};

// Serves the requests on all replicas, which share one clock and one fabric. With `clients`, no more than so many
// conversations are open at once. Throws a StuckError if faults leave requests with no way to end.
std::optional<Record> run_cluster(const ServingWorkload& workload, const Limits& limits, StepCosts& costs,
                                  const std::vector<Request>& requests, std::optional<int> clients,
                                  const Listeners& listeners);

}  // namespace podsim::serving
