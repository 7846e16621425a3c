#pragma once

#include <cstdint>
#include <vector>

#include "models/workloads/transformer/step.h"

namespace podsim {

// One microbatch's way through one of a stage's runs of layers.
struct MicrobatchPass {
  enum class Kind : std::uint8_t { kForward, kBackward, kWeightGradients };

  Kind kind;
  int chunk;
  bool is_last = false;  // No further microbatch adds to its gradients.

  bool operator==(const MicrobatchPass&) const = default;
};

// A loop over some passes, or else over further loops.
struct PassLoop {
  std::int64_t times;
  std::vector<MicrobatchPass> passes;
  std::vector<PassLoop> loops;
};

// The order of one stage's passes. Every schedule runs some forward passes ahead, then alternates, then catches up.
class PipelineSchedule {
 public:
  // Without `marks_last`, no pass is marked as the last, and so more of them share a loop.
  PipelineSchedule(const TransformerStep& step, int stage, bool marks_last);

  std::vector<PassLoop> loops() const;

  // The microbatches whose activations each chunk holds at once, on average over the chunks.
  double in_flight() const;

  // How many backward passes later the weights' gradients are made, if they are made apart.
  int lag() const { return lag_; }

 private:
  std::vector<MicrobatchPass> passes_at(std::int64_t tick) const;
  void append(std::int64_t begin, std::int64_t end, std::vector<PassLoop>& loops) const;

  bool trains_;
  bool marks_last_;
  int chunks_;
  std::int64_t group_;   // Microbatches that pass one chunk before the first of them passes the next.
  std::int64_t passes_;  // Of each kind.
  std::int64_t ahead_;
  int lag_;
};

}  // namespace podsim
