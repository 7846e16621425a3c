#pragma once

#include <vector>

#include "engine/sim/time.h"
#include "models/serving/step_costs.h"

namespace podsim {

struct Request {
  Duration arrival{};
  int input_tokens = 0;
  int output_tokens = 0;
  Duration first_token{};
  Duration last_token{};
};

struct ReplicaLimits {
  int batch;
  int prefill_tokens;
  double cache_bytes;
  int clients = 0;  // Above 0: each sends its next request when its last one ends, whatever `arrival` says.
};

struct ReplicaTotals {
  StepCost work;
  double decode_steps = 0;
  double decoded_tokens = 0;
  double cache_peak = 0;
};

// Continuous batching: between decode steps, waiting requests are admitted in order while the batch and the cache have
// room for their whole length, and are prefilled together before decoding goes on. Fills in the times of `requests`,
// which are in order of arrival, and each of which must fit the cache alone.
void serve_on_replica(const std::vector<Request*>& requests, const ReplicaLimits& limits, StepCosts& costs,
                      ReplicaTotals& totals);

}  // namespace podsim
