#pragma once

#include "models/workloads/transformer/layer.h"

namespace podsim {

// The layers of one pipeline stage, or of the whole model, and the ops of a pass over them.
// Equal layers are run together, whatever their order in the model, so that each kind is one repeat.
class Stage {
 public:
  Stage(const TransformerStep& step, int index);

  // What is held throughout.
  ops::List allocations() const;

  // One microbatch, without its transfers to and from other stages.
  ops::List forward() const;
  ops::List backward(bool is_last_microbatch) const;

  ops::List update() const;

  // On one device.
  double weight_bytes() const;
  double cache_bytes_per_sequence() const;
  double working_bytes() const;

 private:
  struct Run {
    Layer layer;
    int count;
    bool is_layer;         // Not the embedding or the head.
    bool is_tied = false;  // It uses another run's weights.
  };
  // What is done for each layer of a run: loads that can go ahead, then the rest.
  struct Visit {
    ops::List loads;
    ops::List body;
    int count;
  };

  double shard_of(const Layer& layer) const;
  double trained_shard() const;
  double saved_bytes(const Layer& layer, bool offloaded) const;
  ops::List gathers(const Layer& layer) const;
  ops::List gradient_sums(const Run& run, bool is_last_microbatch) const;
  ops::List chain(const std::vector<Visit>& visits) const;

  const TransformerStep& step_;
  std::vector<Run> runs_;
};

}  // namespace podsim
