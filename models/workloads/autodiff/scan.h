#pragma once

#include <map>

#include "models/workloads/autodiff/graph_writer.h"
#include "models/workloads/autodiff/primitives.h"

namespace podsim::autodiff {

// Equal blocks, each with its own weights, run as one loop for each pass, like jax.lax.scan.
//
// The forward loop stacks the saved activations that the backward pass reads. The backward loop takes them from the
// stacks, computes again whatever else it needs, and stacks the weights' gradients.
class Scan {
 public:
  struct Training {
    double in_flight = 1;      // Forward passes whose activations are held at once.
    bool accumulates = false;  // Gradients are added to those of earlier microbatches.
    DataType gradients = F32;
    int lag = 0;  // Above 0, the weights' gradients are made apart, this many microbatches after the input's.
  };

  // How gradients are summed over the devices that hold the same weights.
  struct Sum {
    Group replicas;
    bool scatters = false;  // Each is left with only its share.
  };

  // The tape and the writer must outlive it.
  Scan(GraphWriter& writer, const Tape& tape, std::int64_t count, const Training& training);

  // Each pass takes the result of the block before. Without one, or if its size differs, it reads a buffer of its own.
  std::optional<NodeId> forward(std::optional<NodeId> input);

  // A forward pass that only saves its input, for a block whose backward pass follows at once and can do all the work.
  void defer_forward(std::optional<NodeId> input);

  // Each block's gradients are then summed, while the next block runs. With a lag, backward() leaves those to
  // finish_backward(), which otherwise does nothing.
  std::optional<NodeId> backward(std::optional<NodeId> gradient, const Sum& sum);
  void finish_backward(const Sum& sum);

  // The variables that the passes set, for a loop around them.
  std::vector<NodeId*> saved_stacks();
  std::vector<NodeId*> gradient_stacks();
  std::vector<NodeId*> postponed_stacks();

 private:
  using Copies = IdVector<Tensor, std::optional<NodeId>>;  // Of the tape's tensors, within one loop.

  std::vector<bool> find_needed(std::vector<Tensor> wanted, bool stops_at_saved) const;
  std::vector<Tensor> backward_results() const;
  NodeId add_stack(Tensor of, double depth, double width, Op::Content holds);
  NodeId copy(Tensor tensor, Copies& copies, bool is_backward);
  void add_postponed_stacks(int lag);
  std::vector<bool> leads_to_input() const;
  void copy_backward(const std::vector<bool>& is_wanted, Copies& copies);
  void store_gradients(const Sum& sum, Copies& copies);
  NodeId load(Tensor tensor, NodeId stack);
  void store(Tensor tensor, NodeId value, NodeId& stack, bool accumulates);
  std::optional<NodeId> run_forward(std::optional<NodeId> input, bool makes_output);
  std::optional<NodeId> run(const std::string& name, Tensor from, std::optional<NodeId> given, std::optional<Tensor> to,
                            std::vector<NodeId*> state, const std::function<void(Copies&)>& body);

  GraphWriter& writer_;
  const Tape& tape_;
  std::int64_t count_;
  bool accumulates_;
  bool lags_;
  bool is_deferred_ = false;
  bool is_finishing_ = false;
  Copies arguments_;
  std::map<Tensor, NodeId> saved_;
  std::map<Tensor, NodeId> gradients_;  // By parameter.
  std::map<Tensor, NodeId> postponed_;  // What backward() computes and finish_backward() reads.
};

}  // namespace podsim::autodiff
