#pragma once

#include <map>
#include <tuple>

#include "models/pod/options.pb.h"
#include "models/pod/pod.h"
#include "models/workloads/transformer/step.h"

namespace podsim {

// A step's length, and the busy seconds of the mean device's units.
struct StepCost {
  double seconds = 0;
  double mxu = 0;
  double vpu = 0;
  double hbm = 0;

  void add(const StepCost& other, double times) {
    seconds += times * other.seconds;
    mxu += times * other.mxu;
    vpu += times * other.vpu;
    hbm += times * other.hbm;
  }
};

// What prefill and decode steps cost on one replica. Steps are simulated when first needed, on a grid of batches and
// lengths (1, 2, 3, 4, 6, 8, 12, ...), and interpolated in between.
class StepCosts {
 public:
  StepCosts(const Pod& pod, const Placement& placement, const RunOptions& options, const Architecture& model,
            const ModelChoice& choice, Warnings& warnings);

  StepCost prefill(int sequences, double length) {
    return interpolate(TransformerWorkload::PREFILL, sequences, length);
  }
  StepCost decode(int sequences, double length) { return interpolate(TransformerWorkload::DECODE, sequences, length); }

  // On each device of the fullest stage. The cache is taken in pages of 16 tokens.
  double cache_bytes(int tokens);
  double weight_bytes() const;
  double working_bytes(int prefill_tokens) const;

  int replicas() const { return placement_.axis_size("data"); }
  std::int64_t events() const { return events_; }

 private:
  int batch_ways() const { return placement_.axis_size("fsdp") * placement_.axis_size("expert"); }
  TransformerStep step_for(TransformerWorkload::Phase phase, int sequences_per_device, int length) const;
  StepCost interpolate(TransformerWorkload::Phase phase, int sequences, double length);
  const StepCost& simulated(TransformerWorkload::Phase phase, int sequences_per_device, int length);

  const Pod& pod_;
  const Placement& placement_;
  const RunOptions& options_;
  const Architecture& model_;
  const ModelChoice& choice_;
  Warnings& warnings_;
  std::map<std::tuple<int, int, int>, StepCost> known_;
  std::map<int, double> cache_by_pages_;
  std::int64_t events_ = 0;
};

}  // namespace podsim
