#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string>

#include "scenarios/studies/plan/systems.h"

namespace podsim {

// One way to fill in all that a scenario leaves open: for each thing to decide, the index of one of its options.
struct Choice {
  // The options of each depend only on those before it.
  enum Decision : std::uint8_t {
    kSystem,
    kMesh,
    kAcrossSlices,
    kLayout,
    kTensorAxes,
    kMicrobatches,
    kSaving,
    kLogitTiles,
    kSchedule,
    kContextMethod,
    kShardOptimizer,
    kExpertMethod,
    kExpertChunks,
    kStepTokens,
    kExpertAxisSplits,
    kPrefillReplicas,
    kSamplerMesh,
    kDecisions
  };

  // Some options of kSaving, which run from the most memory to the least. They index savings() in choice.cc.
  static constexpr int kFullRemat = 7;
  static constexpr int kOffloadInputsAndAttention = 10;
  static constexpr int kOffloadAllOfAttention = 12;
  static constexpr int kOffloadMostActivations = 13;
  static constexpr int kOffloadOptimizer = 14;

  std::array<int, kDecisions> options{};

  int operator[](Decision decision) const { return options[decision]; }
  Choice with(Decision decision, int option) const {
    Choice other = *this;
    other.options[decision] = option;
    return other;
  }

  // Choices that differ only in the slice's shape and twist, or in where `tensor` lies, are one and the same job.
  Choice without_layout() const { return with(kLayout, 0).with(kTensorAxes, 0); }

  // Without the settings that tune a step, too. A server's are kept, since they trade one latency for another.
  Choice untuned() const {
    Choice other = *this;
    std::fill(other.options.begin() + kLayout, other.options.begin() + kStepTokens, 0);
    return other;
  }

  auto operator<=>(const Choice&) const = default;
};

// What a choice means on its system.
class ChoiceMeaning {
 public:
  ChoiceMeaning(std::span<const PlannedSystem> systems, const PlanRequest& request, const Choice& choice)
      : system_(systems[choice[Choice::kSystem]]),
        request_(request),
        choice_(choice),
        systems_(static_cast<int>(systems.size())) {}

  // The count of a decision's options. It is 1 where the scenario has decided, or the decision does not arise.
  int options(Choice::Decision decision) const;

  // Over all slices.
  int axis_size(PlannedMesh::Axis axis) const;

  // Of reinforcement learning, where the plan chooses it.
  const PlannedMesh* sampler_mesh() const;

  ScenarioDraft draft() const { return applied().first; }

  // As in "v5p 4x4x8 twisted fsdp=32,tensor=4 remat:full".
  std::string text() const { return applied().second; }

  // As in "4x4x8 twisted tensor:[z]".
  std::string layout_text() const;

 private:
  class Writer;

  const Scenario& given() const { return system_.draft.values(); }
  const PlannedMesh& mesh() const { return system_.meshes[choice_[Choice::kMesh]]; }
  std::span<const std::pair<TransformerWorkload::Schedule, int>> schedules() const;
  std::vector<PlannedMesh::Axis> axes_across_slices() const;
  std::vector<std::vector<std::string>> tensor_axes() const;
  int microbatch_options() const;
  int logit_tile_options() const;
  bool routes_tokens() const;
  std::vector<int> step_token_budgets() const;
  std::vector<int> prefill_replica_counts() const;
  std::pair<ScenarioDraft, std::string> applied() const;
  void apply_system(Writer& writer) const;
  void apply_transformer(Writer& writer) const;
  void apply_serving(Writer& writer) const;

  const PlannedSystem& system_;
  const PlanRequest& request_;
  Choice choice_;
  int systems_;
};

}  // namespace podsim
