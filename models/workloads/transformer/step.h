#pragma once

#include <optional>
#include <vector>

#include "models/chips/data_type.h"
#include "models/workloads/autodiff/mesh.h"
#include "models/workloads/transformer/axes.h"
#include "models/workloads/transformer/transformer.pb.h"

namespace podsim {

inline constexpr const char* kMicrobatchLoop = "microbatches";  // Its name in a step's program.

// A workload resolved for one system: its mesh, its batch and its kernels.
struct TransformerStep {
  using Workload = TransformerWorkload;

  // A server's step is a decode step whose batch is ragged: any mix of decoding and of pieces of prompts.
  struct Ragged {
    double tokens;                                // On one rank of attention's data parallelism, with padding.
    double sampled;                               // The tokens that logits are made for, if any.
    std::vector<Attention::Sequences> sequences;  // With none, the kernels that depend on them are only launched.

    // The tokens of all ranks that choose their own experts, if not all do. Padding is copies of one token.
    std::optional<double> distinct;

    int images = 0;  // How many each rank encodes before the step.
  };

  Architecture model;
  Workload work;
  autodiff::Mesh mesh;
  double batch = 1;  // Sequences in all.
  DataType activations = BF16;
  Stack::Training kernels;            // Empty outside training.
  Server server;                      // Empty outside prefill and decode.
  std::optional<double> text_tokens;  // The keys of cross-attention. The default is the sequence's length.
  std::optional<Ragged> ragged;
  bool is_critic = false;  // Its head makes one value for each token, in place of logits.

  // A forward pass over one token on one device, which is enough to count a model's weights.
  static TransformerStep of_one_token(const Architecture& model) {
    TransformerStep step{.model = model};
    step.work.set_phase(Workload::FORWARD);
    step.work.set_sequence(1);
    return step;
  }

  const ModelChoice& choice() const { return work.choice(); }
  bool trains() const { return work.phase() == Workload::TRAIN; }
  bool decodes() const { return work.phase() == Workload::DECODE; }
  bool has_cache() const { return decodes() || work.phase() == Workload::PREFILL; }
  bool offloads_optimizer() const { return std::ranges::count(work.offload(), Workload::OPTIMIZER) > 0; }
  bool has_teacher() const { return trains() && work.has_teacher_override(); }
  // Model FLOPs over those of the forward pass: of attention, and of products with weights, which LoRA freezes.
  double passes() const { return trains() ? 3 : 1; }
  double weight_passes() const { return trains() && work.has_lora_rank() ? 2 : passes(); }
  double width() const { return bytes_per_element(activations); }

  int stages() const { return mesh.ways(mesh.in_role("stage")); }
  int virtual_stages() const { return stages() > 1 && trains() ? std::max(1, work.virtual_stages()) : 1; }

  // The axes that split each sequence, or in decoding each cache.
  autodiff::AxisSet context() const { return mesh.axes_of(axes::kLength); }

  // One microbatch's tokens, each with these features.
  autodiff::Dims tokens_by(const autodiff::Dims& features, const autodiff::LogicalAxis& length = axes::kLength) const {
    autodiff::Dims shape = {axes::kBatch(batch / work.microbatches()), ragged      ? length(ragged->tokens)
                                                                       : decodes() ? autodiff::Dim{length.letter, 1}
                                                                                   : length(work.sequence())};
    shape.insert(shape.end(), features.begin(), features.end());
    return shape;
  }

  // The teacher's forward pass over the same tokens. Once a workload is resolved, it has all of the teacher's sizes.
  TransformerStep teacher() const {
    TransformerStep own = *this;
    own.model = work.teacher_override();
    own.work.set_phase(Workload::FORWARD);
    own.work.mutable_choice()->clear_quantisation();
    own.work.mutable_choice()->clear_images();
    return own;
  }

  // The activations that go from block to block.
  autodiff::Dims stream() const { return tokens_by({axes::kStream(model.d_model())}, axes::kStreamLength); }

  // On one device: the sequences of a microbatch, the new tokens of each, and those of all.
  double sequences() const { return mesh.local(tokens_by({}).front()); }
  double queries() const { return mesh.local(tokens_by({}).back()); }
  double tokens() const { return sequences() * queries(); }
};

}  // namespace podsim
