#pragma once

#include <string>
#include <utility>
#include <vector>

#include "engine/base/notices.h"
#include "scenarios/input/document.h"
#include "scenarios/input/files.h"
#include "scenarios/scenario.pb.h"
#include "topology/graph/fabric.h"

namespace podsim {

// A MaxText run in a scenario's terms.
struct MaxTextRun {
  TransformerWorkload work;
  MeshSpec meshes;
  std::optional<int> steps;      // Of the whole run, if its keys say.
  int accumulated = 1;           // Its steps of gradient accumulation.
  bool chose_mesh = false;       // The run's own keys give the mesh, and not MaxText's defaults.
  bool chose_remat = false;      // The same for the remat policy.
  std::optional<RlWorkload> rl;  // Of reinforcement learning, whose trainer the rest describes.
  std::vector<std::pair<std::string, Document>> origins;  // Fields of the scenario, and the keys that gave them.
};

// As in MaxText, the model's file goes before the workload's config, and `settings` go before both. Without a path, the
// config is MaxText's base.yml.
MaxTextRun read_maxtext_run(const MaxTextWorkload& workload, const Document& settings, const Fabric& fabric,
                            InputFiles& files, Notices& notices);

}  // namespace podsim
