#pragma once

#include "engine/base/notices.h"
#include "models/pod/pod.h"
#include "models/serving/draft.h"
#include "models/workloads/transformer/step.h"
#include "scenarios/input/files.h"
#include "topology/placement/placement.h"

namespace podsim {

// A transformer as a scenario chooses it, on its mesh.
struct PlacedModel {
  TransformerWorkload work;  // With its defaults filled in.
  std::string mesh;          // The scenario's, or else the default.
  Architecture model;
  Placement placement;
};

// Lays a transformer's mesh on the devices. If the scenario gives none, `mesh` gets the usual one.
Placement place_on_mesh(MeshSpec& mesh, const std::string& usual, const Pod& pod, Notices& notices);

// Reads the preset or config.json and its overrides. `field` is the workload's; errors name fields of the scenario.
PlacedModel place_model(TransformerWorkload work, const std::string& field, MeshSpec mesh, const Pod& pod,
                        InputFiles& files, Notices& notices);

// A preset, a checkpoint, or "mtp" for the served model's own module. A bare folder's name is made a path. Throws an
// InputError that its caller places.
serving::Draft read_draft_model(std::string& name, const PlacedModel& served, InputFiles& files, Notices& notices);

// The decode step by which a served model is placed on its mesh.
TransformerWorkload decode_step_of(const ModelChoice& choice);

}  // namespace podsim
