#pragma once

#include <deque>

#include "models/workloads/autodiff/scan.h"
#include "models/workloads/transformer/layer.h"

namespace podsim {

// The graph of one step on one pipeline stage, or on the whole model where there is no pipeline.
// Equal layers are run together, whatever their order in the model, so that each kind is one loop.
class PipelineStage {
 public:
  // With `tiles_loss`, the logits are made a tile at a time, and made again in the backward pass.
  PipelineStage(const TransformerStep& step, int index, bool tiles_loss);
  PipelineStage(const PipelineStage&) = delete;
  PipelineStage& operator=(const PipelineStage&) = delete;

  // Call one of these, once. The second has one microbatch's passes, and no more.
  const compiler::Graph& write_step();
  const compiler::Graph& write_microbatch();

  // On one device.
  double weight_bytes() const;
  double cache_bytes_per_sequence() const;

  // Weights, state, gradients and saved activations, which any schedule holds at once. Ask before writing.
  double least_bytes() const;

 private:
  using NodeId = autodiff::NodeId;

  struct Run {
    Layer layer;
    int count;
  };

  bool is_last() const { return index_ + 1 == step_.stage; }
  double sum_over_parameters(const std::function<double(const autodiff::Tape::Entry&)>& measure) const;
  double optimizer_state_bytes() const;
  void hold(const std::string& name, double bytes, Op::Content content);
  std::optional<NodeId> receive(bool is_backward);
  void send(std::optional<NodeId> stream, bool is_backward);
  void forward();
  void backward(bool is_last_microbatch);
  void repeat(int times, bool runs_forward, bool runs_backward);
  void update();

  const TransformerStep& step_;
  int index_;
  bool tiles_loss_;
  int in_flight_;  // Microbatches whose activations it holds at once.
  std::vector<Run> runs_;
  autodiff::GraphWriter writer_;
  std::deque<autodiff::Scan> scans_;  // One for each run.
};

}  // namespace podsim
