#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "models/compiler/graph.h"

// The built-in models write only their forward passes. The backward pass, the saved activations and what is
// rematerialised all follow from those, as they do in JAX.
namespace podsim::autodiff {

using compiler::Kind;
using compiler::Node;
using compiler::NodeId;
using compiler::Work;
using Tensor = NodeId;

// How the backward pass comes by an activation.
enum class Saving : std::uint8_t { kRecompute, kKeep, kOffload };

std::shared_ptr<const compiler::Description> described_as(const std::string& name);

// One block of a model on one device, as a record of ops from one input to one output.
class Tape {
 public:
  // Given the gradient of an op's result, it adds to the gradients of the op's inputs.
  using Rule = std::function<void(Tape&, Tensor gradient)>;

  struct Entry {
    Node node;
    Rule rule;
    std::optional<Tensor> gradient;
    Saving saving = Saving::kRecompute;
    bool is_trained = false;  // A parameter that the optimizer updates.
    bool has_effect = false;  // It runs although nothing reads it.
  };

  // The input has `input_count` numbers. It is saved, unless it is offloaded.
  Tape(const std::string& name, double input_count, DataType activations, bool trains);

  const std::string& name() const { return name_; }
  DataType type() const { return type_; }
  bool trains() const { return trains_; }

  // A node of `count` activations, to be completed and added.
  Node make(Kind kind, std::vector<Tensor> inputs, double count) const;
  Tensor add(const std::string& name, Node node, Rule rule = {});

  Entry& operator[](Tensor tensor) { return entries_[tensor]; }
  const Entry& operator[](Tensor tensor) const { return entries_[tensor]; }
  double count(Tensor tensor) const { return entries_[tensor].node.count; }
  double bytes(Tensor tensor) const { return entries_[tensor].node.bytes; }
  std::string name_of(Tensor tensor) const { return entries_[tensor].node.description->name; }

  void add_gradient(Tensor of, Tensor gradient);

  // Saves every activation that is not gathered anew from its shards.
  void save_all();

  // Ends the forward pass. In training, the backward pass is then recorded after it.
  void finish(Tensor output);

  static Tensor input() { return Tensor(0); }
  Tensor output() const { return output_; }
  Tensor forward_end() const { return forward_end_; }  // In training, also the gradient that the block is given.
  Tensor end() const { return entries_.end_id(); }

 private:
  std::string name_;
  DataType type_;
  bool trains_;
  IdVector<Tensor, Entry> entries_;
  Tensor output_;
  Tensor forward_end_;
};

}  // namespace podsim::autodiff
