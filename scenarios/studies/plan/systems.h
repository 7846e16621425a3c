#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "models/pod/pod.h"
#include "models/serving/traffic/requests.h"
#include "models/workloads/transformer/transformer.pb.h"
#include "scenarios/setup/scenario_draft.h"
#include "scenarios/studies/plan/meshes.h"

namespace podsim {

struct SystemName {
  std::string chip;  // Empty, like `chips`, where the scenario fixes the slice.
  std::int64_t chips = 0;
  std::string variant;  // What else differs between a plan's systems, as in "batch:512".

  std::string text() const;
};

// Why a system, or a choice on it, cannot run.
struct Refusal {
  SystemName system;
  InputError error;
};

// One chip, size of slice, count of slices, batch and precision that a plan may choose, and what it may choose then.
struct PlannedSystem {
  struct Wired {
    Shape shape;
    bool twisted = false;
  };

  ScenarioDraft draft;  // With the chip and the count of slices.
  std::string title;    // Those, where the plan chooses them.
  SystemName name;
  bool chooses_shape = false;
  std::shared_ptr<const Pod> pod;  // Healthy, and of the first shape.
  std::vector<Wired> layouts;
  std::optional<double> usd_per_second;

  // Of a transformer or a served model.
  std::optional<Architecture> model;
  TransformerWorkload work;  // With its defaults filled in.
  double weight = 1;   // Of its times and costs. Where systems have unequal batches, they are ranked by the sequence.
  std::string tuning;  // What the plan has set in all of its choices, in words.
  std::vector<PlannedMesh> meshes;  // Only one if the scenario gives it.
  bool chooses_mesh = false;
  std::optional<std::int64_t> batch;  // Of a transformer, over all slices.

  // Of reinforcement learning, whose trainer the fields above describe, on the trainer's own chips.
  struct Sampler {
    std::vector<PlannedMesh> meshes;  // Empty if the scenario gives one.
    int devices = 1;
    double weight_bytes = 0;  // Of one replica.
    double sync_s = 0;        // These two are lower bounds.
    double token_s = 0;
    std::shared_ptr<const serving::Traffic> samples;
  };
  std::optional<Sampler> sampler;

  std::string decoder_block;  // MaxText's, if only what it can launch is searched.

  // The steps that do the work on which choices are compared: the whole run, or one sequence if batches differ.
  double steps = 1;

  bool trains() const { return batch && work.phase() == TransformerWorkload::TRAIN; }

  // The step and the meshes as the scenario gives them.
  const TransformerWorkload& given_step() const;
  const MeshSpec& given_meshes() const;
};

// In rising order of price. `refusals` gets those that cannot work.
std::vector<PlannedSystem> list_systems(const ScenarioDraft& base, const PlanRequest& request,
                                        std::vector<Refusal>& refusals);

}  // namespace podsim
