#pragma once

#include <optional>
#include <string>

#include "engine/base/notices.h"
#include "models/serving/target.h"

namespace podsim::serving {

// Why a server would not start.
struct Shortfall {
  std::int64_t bytes;  // What each device lacks.
  std::string reason;
};

struct Outcome {
  Record record;
  std::optional<HighestRate> highest;
  std::int64_t events = 0;
};

// A model that is ready to serve some traffic: its step costs, and the limits that its memory sets.
class Deployment {
 public:
  // All arguments must outlive it. Errors name fields of the workload, which must be complete.
  Deployment(const Site& site, const ServingWorkload& workload, const Models& models, const Traffic& traffic,
             Notices& notices);

  // With `searches` and a target, it also finds the highest rate that meets it.
  Outcome serve(Observer* observer, const std::function<void(double)>& progress, bool searches);

  // The same on an engine that others use too. The listeners must outlive the result.
  std::unique_ptr<Cluster> start(PodResources& resources, const Listeners& listeners);
  Outcome outcome_of(Record record) const;

  const Site& site() const { return costs_.site(); }
  const ServingWorkload& workload() const { return workload_; }
  const Traffic& traffic() const { return traffic_; }
  const std::vector<Request>& requests() const { return traffic_.requests; }

  // On each device of the fullest stage.
  double weight_bytes() const { return weight_bytes_; }
  double working_bytes() const { return working_bytes_; }
  const Limits& limits() const { return limits_; }
  const std::optional<Shortfall>& shortfall() const { return shortfall_; }

 private:
  void size_cache(Notices& notices);
  std::optional<int> clients() const;

  const ServingWorkload& workload_;
  const Traffic& traffic_;
  StepCosts costs_;
  Limits limits_;
  double weight_bytes_;
  double working_bytes_ = 0;
  std::optional<Shortfall> shortfall_;
};

}  // namespace podsim::serving
