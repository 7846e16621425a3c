#pragma once

#include "models/workloads/transformer/layer.h"

namespace podsim {

// The kinds of piece that layers are made of.
class LayerBuilder {
 public:
  using Tensor = std::optional<TransformerWorkload::Tensor>;

  explicit LayerBuilder(const TransformerStep& step) : step_(step) {}

  Layer& layer() { return layer_; }
  Layer take() { return std::move(layer_); }

  // One device's part of a side that is split over `tensor`, padded.
  double split(double side) const;

  // A matmul with weights [k, n] on every token.
  Piece& project(const std::string& name, double k, double n, Tensor makes);

  // The same for `active` of the device's experts, each with `rows` tokens.
  Piece& project_experts(const std::string& name, double active, double rows, double k, double n, Tensor makes);

  // Elementwise work that reads or writes this many activations, and `backward` times that in the backward pass.
  Piece& elementwise(const std::string& name, double accesses, double vector_ops, double backward, Tensor makes = {});

  // Between blocks, activations are split over `tensor` by token: gathered before a block, scattered after it.
  // In decoding they are whole, and each block begins with the all-reduce of the one before.
  void enter_block(const std::string& name);
  void leave_block(const std::string& name, Tensor makes);

  Piece& add(Piece piece) { return layer_.pieces.emplace_back(std::move(piece)); }

 private:
  Piece& add_weights(Op forward, Tensor makes);

  const TransformerStep& step_;
  Layer layer_;
};

// Adds a layer's attention, from its projections to its output's. `is_cross` attends to an encoder's output.
void add_attention(const TransformerStep& step, const AttentionShape& shape, bool is_cross, LayerBuilder& builder);

}  // namespace podsim
