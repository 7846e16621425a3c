#pragma once

#include <map>

#include "models/workloads/autodiff/graph_writer.h"
#include "models/workloads/autodiff/partition.h"

namespace podsim::autodiff {

// Equal blocks run as one loop for each pass, like jax.lax.scan.
//
// The forward loop stacks the saved activations that the backward pass reads. The backward loop takes them from the
// stacks, computes again whatever else it needs, and stacks the weights' gradients.
class Scan {
 public:
  // How gradients are accumulated over microbatches.
  enum class Accumulation : std::uint8_t {
    kNone,
    kApart,     // Each microbatch makes its own stacks, and then adds its gradients to a second copy.
    kPipeline,  // All stacks are there from the start, and gradients are added in place.
  };

  struct Options {
    Accumulation accumulation = Accumulation::kNone;
    DataType gradients = F32;
    double in_flight = 1;  // Forward passes whose activations are held at once.
    int lag = 0;           // Above 0, the weights' gradients are made apart, this many microbatches after the input's.
    bool shares_weights = false;  // All blocks use the same ones.
    bool is_unrolled = false;     // There is one block, with no loop and no stacks.
    bool scatters = false;        // A sum over replicas leaves each with only its share.
  };

  // Which gradients a backward pass sums over their replicas.
  enum class Sum : std::uint8_t { kNone, kOwn, kAccumulated };

  // The tape and the writer must outlive it.
  Scan(GraphWriter& writer, const DeviceTape& tape, std::int64_t count, const Options& options);

  // Each pass takes the result of the block before. Without one, or if its size differs, it reads a buffer of its own.
  std::optional<NodeId> forward(std::optional<NodeId> input);

  // A forward pass that only saves its input, for a block whose backward pass follows at once and can do all the work.
  void defer_forward(std::optional<NodeId> input);

  // Each block's gradients are summed while the next block runs. With a lag, backward() leaves those to
  // finish_backward(), which otherwise does nothing.
  std::optional<NodeId> backward(std::optional<NodeId> gradient, Sum sum);
  void finish_backward(Sum sum);

  // Sums the gradients of all microbatches over their replicas, with Accumulation::kApart.
  void sum_accumulated();

  // The variables that an enclosing loop must carry.
  std::vector<NodeId*> saved_stacks();
  std::vector<NodeId*> gradient_stacks();
  std::vector<NodeId*> postponed_stacks();

  // The HBM of the stacks that the passes will add to the graph. An unrolled block has none: what it saves may
  // be fused away, or be dropped and made again.
  double saved_bytes() const;
  double gradient_bytes() const;

 private:
  using Copies = IdVector<Tensor, std::optional<NodeId>>;  // Of the tape's tensors, within one loop.
  using Stacks = std::map<Tensor, NodeId>;

  std::vector<bool> find_needed(std::vector<Tensor> wanted, bool stops_at_saved) const;
  std::vector<bool> needed_backward() const;
  std::vector<bool> leads_to_input() const;
  Node saved_stack(Tensor of, double microbatches) const;
  Node gradient_stack(Tensor of) const;
  void add_saved_stacks();
  void add_gradient_stacks(Stacks& stacks);
  void add_postponed_stacks();
  void store(NodeId value, NodeId& stack, bool accumulates);
  void save(Tensor tensor, NodeId value);
  NodeId load(Tensor tensor, NodeId stack);
  NodeId after_gate(NodeId value);
  NodeId copy(Tensor tensor, Copies& copies, bool is_backward);
  void copy_backward(const std::vector<bool>& is_wanted, Copies& copies);
  double weight_sets() const { return options_.shares_weights ? 1 : static_cast<double>(count_); }
  bool is_piped() const { return options_.accumulation == Accumulation::kPipeline; }
  bool sums_after_loop(Sum sum) const { return sum == Sum::kAccumulated && options_.shares_weights; }
  void store_gradients(Sum sum, Copies& copies);
  void sum_over_replicas(Tensor parameter, NodeId gradients, double blocks);
  std::optional<NodeId> run_forward(std::optional<NodeId> input, bool makes_output);
  std::optional<NodeId> run(const std::string& name, Tensor from, std::optional<NodeId> given, std::optional<Tensor> to,
                            Stacks& stacks, const std::function<void(Copies&)>& body);

  GraphWriter& writer_;
  const DeviceTape& tape_;
  std::int64_t count_;
  Options options_;
  bool is_deferred_ = false;
  bool is_finishing_ = false;
  std::optional<NodeId> gate_;  // What an unrolled block's recomputation waits for.
  Copies arguments_;
  Stacks saved_;
  Stacks gradients_;  // By parameter.
  Stacks sums_;       // The accumulated gradients, with Accumulation::kApart.
  Stacks postponed_;  // What backward() computes and finish_backward() reads.
};

}  // namespace podsim::autodiff
