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
  using Axes = std::vector<std::string>;

  Architecture model;
  Workload work;
  Stack::Training kernels;  // Empty outside training.

  int data = 1;
  int stage = 1;
  int fsdp = 1;
  int context = 1;
  int expert = 1;
  int tensor = 1;
  Axes dcn_axes;  // Those that cross slices.

  double batch = 1;      // Sequences in all.
  double sequences = 1;  // In one microbatch, on one device.
  DataType activations = BF16;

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

  // Those of these axes that are longer than 1.
  Axes real_axes(const Axes& names) const;
  int devices_along(const Axes& names) const;
  autodiff::Group group(const Axes& names) const;

  // Weights are split over these beside `tensor`, and gathered before use. Experts are split over `expert` for good.
  Axes shard_axes(bool of_experts) const;

  // Gradients are summed over these, whose devices hold the same trained weights.
  Axes replica_axes() const;

  DataType gradient_type() const;
  double state_width() const;  // The optimizer's bytes for each parameter.

  // A token meets each expert at most once, which bounds how many can go to one device.
  double most_skew() const {
    return std::min<double>(expert, static_cast<double>(model.experts()) / model.experts_per_token());
  }

  bool keeps(Workload::Tensor tensor) const;
  bool offloads(Workload::Tensor tensor) const;

  int size_of(const std::string& axis) const;
};

// Fills in the defaults that depend on the phase or the chip, and warns of fields that have no effect.
void complete_workload(TransformerWorkload& work, const Architecture& model, const Chip& chip, Warnings& warnings);

// The mesh for a scenario that gives none.
std::string default_mesh(const TransformerWorkload& work, const Architecture& model, int devices_per_slice);

// Throws an InputError if the mesh has an axis that means nothing to a transformer.
void check_mesh_axes(const Placement& placement);
void warn_of_idle_switches(const TransformerWorkload& work, const Placement& placement, Warnings& warnings);

// Errors name fields of the workload.
TransformerStep resolve_step(const TransformerWorkload& work, const Architecture& model, const Placement& placement,
                             const Pod& pod);

}  // namespace podsim
