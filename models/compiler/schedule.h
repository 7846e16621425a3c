#pragma once

#include <vector>

namespace podsim::compiler {

// A kernel, as far as its order matters.
struct Task {
  std::vector<int> needs;  // Earlier tasks.
  double seconds = 0;      // A rough guess.
  bool is_collective = false;
  bool is_matmul = false;
  double prefetched_bytes = 0;  // What an all-gather holds until its first reader runs.
};

// An order that hides collectives behind compute, as a TPU's latency-hiding scheduler does. Each collective is issued
// as soon as its operand can be made, gathers only up to `prefetch_budget` bytes ahead; and while the next op would
// wait for one, later ops that need not wait go first. All else keeps its order.
std::vector<int> hide_latency(const std::vector<Task>& tasks, double prefetch_budget);

}  // namespace podsim::compiler
