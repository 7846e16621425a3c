#pragma once

#include <deque>

#include "models/workloads/autodiff/scan.h"
#include "models/workloads/transformer/layer.h"
#include "models/workloads/transformer/pipeline_schedule.h"

namespace podsim {

// The layers of one stage. A chunk is those that a microbatch passes in one visit.
struct StageLayers {
  std::vector<LayerRun> runs;
  std::vector<int> chunk_of_run;

  double cache_bytes_per_sequence() const;
  double cache_bytes(const TransformerStep& step) const {
    return cache_bytes_per_sequence() * step.sequences() * step.work.microbatches();
  }
};

// Within a chunk, equal layers run together, whatever their order in the model, so that each kind is one loop.
StageLayers layers_of_stage(const TransformerStep& step, int index);

// The graph of one step on one pipeline stage, or on the whole model where there is no pipeline.
class PipelineStage {
 public:
  PipelineStage(const TransformerStep& step, int index, StageLayers layers);
  PipelineStage(const PipelineStage&) = delete;
  PipelineStage& operator=(const PipelineStage&) = delete;

  // Call one of these, once. The second has one microbatch's passes, and no more.
  compiler::Graph write_step();
  compiler::Graph write_microbatch();

  // Weights, state, gradients and saved activations, which any schedule holds at once. Ask before writing.
  double least_bytes() const;

 private:
  using NodeId = autodiff::NodeId;

  struct Run {
    autodiff::Scan scan;
    int chunk;
    bool is_deferred;  // Its forward pass is left to its backward pass, which follows at once.
    bool is_frozen;
  };

  void add_run(const LayerRun& run, int chunk);

  bool has_neighbour(int chunk, bool is_later) const;
  std::optional<NodeId> receive(int chunk, bool is_backward);
  void send(int chunk, std::optional<NodeId> stream, bool is_backward);
  std::vector<Run*> runs_of(int chunk);
  void write_pass(const MicrobatchPass& pass);
  void add_variables(const PassLoop& loop, std::vector<NodeId*>& variables);
  void write_loop(const PassLoop& loop);

  const TransformerStep& step_;
  int index_;
  StageLayers layers_;
  PipelineSchedule schedule_;
  autodiff::GraphWriter writer_;
  std::deque<Run> runs_;
};

}  // namespace podsim
