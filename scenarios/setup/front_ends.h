#pragma once

#include <memory>
#include <optional>
#include <string>

#include "engine/base/notices.h"
#include "models/pod/pod.h"
#include "models/serving/traffic/requests.h"
#include "scenarios/input/program_file.h"
#include "scenarios/setup/model_choice.h"
#include "scenarios/setup/scenario_draft.h"
#include "topology/placement/placement.h"

namespace podsim {

// What a front end works from. It reads files and adds notices, but cannot change the scenario.
struct FrontEndInput {
  const ScenarioDraft& draft;
  const Pod& pod;
  InputFiles& files;
  Notices& notices;

  const MeshSpec& mesh_spec() const { return draft.values().mesh_spec(); }
};

// What a front end makes of a workload. Each gives only the parts that it has.
struct LoweredWorkload {
  std::shared_ptr<const SourcedProgram> program;
  std::optional<Workload> completed;  // The workload, with the defaults that the front end chose.
  std::optional<std::string> mesh;    // The mesh that it used, if it needed one.
  std::optional<std::string> dcn_mesh;
  std::optional<Placement> placement;
  std::optional<Architecture> model;
  std::optional<serving::Draft> draft;
  Server server;
  serving::Traffic traffic;
  Notices notices;                         // Those that are about the workload.
  std::shared_ptr<const Pod> recorded_on;  // Of a profile.
};

LoweredWorkload with_model(LoweredWorkload lowered, PlacedModel placed);

// Hands the scenario's workload to its front end. Errors name fields of the scenario.
LoweredWorkload lower_workload(const FrontEndInput& input);

// Turns an error that names an op of the lowered program into one that names what the user wrote.
void blame_workload(InputError& error, const Workload& workload, const SourcedProgram& lowered);

}  // namespace podsim
