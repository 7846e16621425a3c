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
  std::function<void(double)> progress;  // Told now and then of the share of tokens that are made.

  // Told of each request that ends. If it returns false, the run is given up.
  std::function<bool(const Request&, const RequestRecord&)> goes_on;
  std::function<void(int id)> request_ended;  // Told once the step that ends it is recorded.
};

// The replicas of a server, which serve its requests from now on, whoever steps the engine.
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

// The same alone on a new engine. Returns nothing if a listener gives the run up, and throws if it comes to a
// standstill.
std::optional<Record> run_cluster(const ServingWorkload& workload, const Limits& limits, StepCosts& costs,
                                  const std::vector<Request>& requests, std::optional<int> clients,
                                  const Listeners& listeners);

}  // namespace podsim::serving
