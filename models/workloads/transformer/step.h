#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "models/chips/data_type.h"
#include "models/pod/pod.h"
#include "models/workloads/autodiff/primitives.h"
#include "models/workloads/transformer/transformer.pb.h"
#include "topology/placement/placement.h"

namespace podsim {

// A workload resolved for one system: how it is split, and its types.
struct TransformerStep {
  using Workload = TransformerWorkload;

  Architecture model;
  Workload work;
  Stack::Training kernels;  // Empty outside training.

  // What a mesh axis splits.
  enum class Role : std::uint8_t { kData, kStage, kFsdp, kContext, kExpert, kTensor };
  struct Axis {
    std::string name;
    Role role;
    int size;
    bool crosses_slices;
  };
  std::vector<Axis> axes;  // Those longer than 1.

  // The devices in each role. `context` or `tensor` includes `expert` where that axis splits attention too.
  int data = 1;
  int stage = 1;
  int fsdp = 1;
  int context = 1;
  int expert = 1;
  int tensor = 1;
  bool shards_over_context = false;  // Weights are, outside training too.

  double batch = 1;      // Sequences in all.
  double sequences = 1;  // In one microbatch, on one device.
  DataType activations = BF16;
  std::optional<double> text_tokens;  // What cross-attention attends to, if not an encoding of as many tokens.

  // A server's step is a decode step whose batch is ragged: any mix of decoding and of pieces of prompts.
  struct Ragged {
    double tokens;   // On one rank of attention's data parallelism, with padding.
    double sampled;  // The tokens that logits are made for.
    std::vector<Attention::Sequences> sequences;
  };
  std::optional<Ragged> ragged;
  Server server;  // Empty outside prefill and decode.

  const ModelChoice& choice() const { return work.choice(); }
  bool trains() const { return work.phase() == Workload::TRAIN; }
  bool decodes() const { return work.phase() == Workload::DECODE; }
  bool has_cache() const { return decodes() || work.phase() == Workload::PREFILL; }
  double width() const { return bytes_per_element(activations); }

  // Of one sequence, and of one microbatch, on one device.
  double queries() const { return decodes() ? 1 : static_cast<double>(work.sequence()) / context; }
  double tokens() const { return ragged ? std::ceil(ragged->tokens / context) : sequences * queries(); }

  // The activations that one device hands from block to block. They are split over `tensor`, except in decoding.
  double stream_count() const { return tokens() * model.d_model() / (decodes() ? 1 : tensor); }

  // The ways in which the batch is split.
  int batch_ways() const { return data * fsdp * (choice().expert_axis_splits() == ModelChoice::BATCH ? expert : 1); }

  // The axes in these roles. For routed experts, the `expert` axis has no role but its own.
  autodiff::Group group(std::initializer_list<Role> roles, bool of_experts = false) const;
  autodiff::Group tensor_group() const { return group({Role::kTensor}); }
  autodiff::Group context_group() const { return group({Role::kContext}); }

  // Weights are split over these beside `tensor`, and gathered before use. Experts are split over `expert` for good.
  autodiff::Group shards(bool of_experts) const;

  // Gradients are summed over these, whose devices hold the same trained weights.
  autodiff::Group replicas() const;

  DataType gradient_type() const;
  double state_width(bool of_vocabulary) const;  // The optimizer's bytes for each parameter.
  int virtual_stages() const { return stage > 1 && trains() ? std::max(1, work.virtual_stages()) : 1; }

  // Whether an all-to-all brings each token to its dropless experts.
  bool exchanges_tokens() const {
    return expert > 1 && !choice().has_capacity_factor() && !server.gather_for_experts() &&
           choice().expert_axis_splits() != ModelChoice::TENSOR;
  }

  // A token meets each expert at most once, which bounds how many can go to one device.
  double most_skew() const {
    return std::min<double>(expert, static_cast<double>(model.experts()) / model.experts_per_token());
  }

  bool keeps(Workload::Tensor tensor) const;
  bool offloads(Workload::Tensor tensor) const;
};

// The role of a mesh axis by its name, or none if it means nothing to a transformer.
std::optional<TransformerStep::Role> role_of(const std::string& axis);

// Throws an InputError if the mesh has an axis longer than 1 that has no role.
void check_mesh_axes(const Placement& placement);

// A step on its mesh, with its batch still to be split.
TransformerStep place_step(const TransformerWorkload& work, const Architecture& model, const Placement& placement,
                           const Pod& pod);
void set_axes(TransformerStep& step, std::vector<TransformerStep::Axis> axes);

// Errors name fields of the workload.
TransformerStep resolve_step(const TransformerWorkload& work, const Architecture& model, const Placement& placement,
                             const Pod& pod);

}  // namespace podsim
