#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "models/pod/pod.h"
#include "models/workloads/transformer/transformer.pb.h"
#include "scenarios/setup/scenario_draft.h"
#include "scenarios/studies/plan/meshes.h"

namespace podsim {

// One chip, size of slice and count of slices that a plan may choose, and what it may choose on it.
struct PlannedSystem {
  struct Wired {
    Shape shape;
    bool twisted = false;
  };

  ScenarioDraft draft;  // With the chip and the count of slices.
  std::string title;    // Those, where the plan chooses them.
  bool chooses_shape = false;
  std::shared_ptr<const Pod> pod;  // Healthy, and of the first shape.
  std::vector<Wired> layouts;
  std::optional<double> usd_per_second;

  // Of a transformer or a served model.
  std::optional<Architecture> model;
  TransformerWorkload work;         // With its defaults filled in.
  std::vector<PlannedMesh> meshes;  // Only one if the scenario gives it.
  bool chooses_mesh = false;
  std::optional<std::int64_t> batch;  // Of a transformer, over all slices.
};

// From the cheapest to the dearest. `first_refusal` gets the error of the first that cannot work.
std::vector<PlannedSystem> list_systems(const ScenarioDraft& base, const PlanRequest& request,
                                        std::optional<InputError>& first_refusal);

}  // namespace podsim
