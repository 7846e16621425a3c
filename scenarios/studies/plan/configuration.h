#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scenarios/setup/scenario_draft.h"

namespace podsim {

// The slice that a plan chooses. What it leaves out stays as the scenario has it.
struct SliceChoice {
  std::optional<std::string> chip;
  std::optional<std::string> shape;
  bool twisted = false;
};

// How a plan chooses to split the work over a slice. What it leaves out stays as the scenario has it.
struct Strategy {
  std::optional<std::string> mesh;
  std::optional<TransformerWorkload::Remat> remat;
  std::optional<int> microbatches;
};

// One way to fill in all that a scenario leaves open.
struct Configuration {
  SliceChoice slice;
  Strategy strategy;
  std::vector<std::string> tensor_axes;  // The physical axes that `tensor` takes; empty for those that JAX picks.

  ScenarioDraft applied_to(ScenarioDraft draft) const;

  // As in "v5p 4x4x8 twisted fsdp=32,tensor=4 remat:full".
  std::string text() const;
};

}  // namespace podsim
