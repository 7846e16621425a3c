#pragma once

#include "models/pod/pod.h"
#include "models/workloads/transformer/step.h"
#include "scenarios/input/files.h"

namespace podsim {

// A transformer as a scenario chooses it, on its mesh.
struct PlacedModel {
  TransformerWorkload work;  // With its defaults filled in.
  std::string mesh;          // The scenario's, or else the default.
  Architecture model;
  Placement placement;
};

// Reads the preset or config.json and its overrides. `field` is the workload's; errors name fields of the scenario.
PlacedModel place_model(TransformerWorkload work, const std::string& field, MeshSpec mesh, const Pod& pod,
                        InputFiles& files, Warnings& warnings);

// A preset or a config.json. Throws an InputError that its caller places.
Architecture read_draft_model(const std::string& name, InputFiles& files, Warnings& warnings);

// What stands for a served model when it is placed.
TransformerWorkload decode_step_of(const ModelChoice& choice);

}  // namespace podsim
