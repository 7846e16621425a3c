#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "models/compiler/graph.h"
#include "models/workloads/autodiff/mesh.h"

// The built-in models write only their forward passes, on whole arrays. The backward pass, the collectives, the saved
// activations and what is rematerialised all follow from those, as they do in JAX.
namespace podsim::autodiff {

using compiler::Kind;
using compiler::Node;
using compiler::NodeId;
using compiler::Operation;
using compiler::Work;

using Tensor = NodeId;

// How the backward pass gets an activation.
enum class Saving : std::uint8_t { kRecompute, kKeep, kOffload };

std::shared_ptr<const compiler::Description> described_as(const std::string& name);

// What a step does with a tensor, beside computing it.
struct Use {
  std::optional<Tensor> gradient;
  Saving saving = Saving::kRecompute;
  double residuals = 1;     // Without remat, a scan stacks this many arrays of its size for its op's gradient.
  bool is_trained = false;  // A parameter that the optimizer updates.
  bool has_effect = false;  // It runs although nothing reads it.
};

// One block of a model, as a record of ops from one input to one output.
class Tape {
 public:
  // Given the gradient of an op's result, it adds to the gradients of the op's inputs.
  using Rule = std::function<void(Tape&, Tensor gradient)>;

  // What tells the partitioner how to split an op.
  enum class Form : std::uint8_t {
    kAsGiven,      // Each device makes its part of the result from its parts of the inputs.
    kElementwise,  // The inputs are split as the result is, or in a reduction as the largest of them.
    kEinsum,
    kLookUp,   // Of a table's rows, by their indices.
    kScatter,  // Adds rows into a table.
    kEnter,    // Into a manual region.
    kLeave,
  };

  struct Entry : Use {
    Form form = Form::kAsGiven;
    Node node;  // It has no shape yet, and its work is that for one element.
    Dims shape;
    DataType type = BF16;
    double scale_bytes = 0;     // Of quantised weights: the share of the scales that goes with each.
    DataType precision = BF16;  // What an einsum multiplies in.
    Sharding manual;            // At the edge of a manual region: how the array is split within it.
    AxisSet unreduced = 0;      // At the same edge: the axes over which it is still to be summed.
    bool sums_at_once = false;  // Of a scatter: see take_rows().
    Rule rule;
    DataType gradient_type = BF16;
  };

  // The input is saved, unless it is offloaded. The mesh must outlive the tape.
  Tape(const std::string& name, const Mesh& mesh, const Dims& input, DataType activations, bool trains);

  const std::string& name() const { return name_; }
  const Mesh& mesh() const { return mesh_; }
  DataType type() const { return type_; }
  bool trains() const { return trains_; }

  // The ops that follow have results of this type, and so do their gradients.
  void compute_in(DataType type) { type_ = type; }

  // An entry for activations, to be completed and added.
  Entry make(Form form, Kind kind, std::vector<Tensor> inputs, Dims shape) const;
  Tensor add(const std::string& name, Entry entry, Rule rule = {});

  Entry& operator[](Tensor tensor) { return entries_[tensor]; }
  const Entry& operator[](Tensor tensor) const { return entries_[tensor]; }
  Dims shape(Tensor tensor) const { return entries_[tensor].shape; }
  double count(Tensor tensor) const { return count_of(entries_[tensor].shape); }
  std::string name_of(Tensor tensor) const { return entries_[tensor].node.description->name; }

  void add_gradient(Tensor of, Tensor gradient);

  // Ends the forward pass. In training, the backward pass is then recorded after it.
  void finish(Tensor output);

  static Tensor input() { return Tensor(0); }
  Tensor output() const { return output_; }
  Tensor forward_end() const { return forward_end_; }  // In training, also the gradient that the block is given.
  Tensor end() const { return entries_.end_id(); }

 private:
  std::string name_;
  const Mesh& mesh_;
  DataType type_;
  bool trains_;
  IdVector<Tensor, Entry> entries_;
  Tensor output_;
  Tensor forward_end_;
};

using Form = Tape::Form;

}  // namespace podsim::autodiff
