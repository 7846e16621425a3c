#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/serving/cluster.h"

namespace podsim::serving {

// A request's latencies. The last two need more than one output token.
std::optional<double> first_token_s(const Request& request, const RequestRecord& times);
std::optional<double> per_token_s(const Request& request, const RequestRecord& times);
std::optional<double> longest_gap_s(const Request& request, const RequestRecord& times);

// How many of so many requests may miss each field of the target.
int misses_allowed(const ServingWorkload::Target& target, std::int64_t requests);

// Counts the requests that miss a target.
class TargetTally {
 public:
  // `requests` are all those of the run.
  TargetTally(const ServingWorkload::Target& target, const std::vector<Request>& requests);

  // Returns false once the target is missed, whatever the other requests do.
  bool add(const Request& request, const RequestRecord& times);

  std::vector<std::string> missed_fields() const;

 private:
  struct Bound {
    const char* field;
    decltype(&first_token_s) measure;
    double seconds;
    int misses_left;
  };
  std::vector<Bound> bounds_;
};

struct HighestRate {
  double requests_per_s = 0;  // Of conversations, where there are any.

  // At that rate, the seconds of the whole system that go to each token.
  double seconds_per_input_token = 0;
  double seconds_per_output_token = 0;

  bool is_lower_bound = false;  // A higher rate was too much to simulate.
};

// Bisects below the rate that the replicas reach when requests never run out. Above that, queues grow without end.
HighestRate find_highest_rate(const ServingWorkload& workload, const Limits& limits, StepCosts& costs,
                              const Traffic& traffic, const std::function<void(double)>& progress);

}  // namespace podsim::serving
