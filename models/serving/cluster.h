#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "models/pod/run/pod_resources.h"
#include "models/serving/costs/step_costs.h"
#include "models/serving/observer.h"
#include "models/serving/record.h"

namespace podsim::serving {

struct Listeners {
  Observer* observer = nullptr;
  std::function<void(double)> progress;  // Called now and then with the share of tokens generated.

  // Called for each request that ends. Returning false stops the run.
  std::function<bool(const Request&, const RequestRecord&)> goes_on;
  std::function<void(int id)> request_ended;  // Called once the request's last step is recorded.
};

// The replicas of a server, as actors on an engine that the caller steps.
class Cluster {
 public:
  // With `clients`, no more than so many conversations are open at once. All arguments must outlive it.
  static std::unique_ptr<Cluster> start(PodResources& resources, const ServingWorkload& workload, const Limits& limits,
                                        StepCosts& costs, const std::vector<Request>& requests,
                                        std::optional<int> clients, const Listeners& listeners);
  virtual ~Cluster() = default;

  virtual bool is_done() const = 0;
  virtual StuckError standstill() const = 0;  // Why faults have left requests with no way to end.
  virtual Record take_record() = 0;           // Its time ends with the last request.
};

// Runs a cluster on an engine of its own. Returns nothing if a listener stops the run, and throws if it gets stuck.
std::optional<Record> run_cluster(const ServingWorkload& workload, const Limits& limits, StepCosts& costs,
                                  const std::vector<Request>& requests, std::optional<int> clients,
                                  const Listeners& listeners);

}  // namespace podsim::serving
