#pragma once

#include <string>
#include <vector>

#include "models/pod/pod.h"
#include "models/workloads/transformer/step.h"
#include "scenarios/input/launch/script_text.h"

// Why MaxText would not run a training step as podsim prices it. The rules come from the checks in its source, and
// from lowering randomly chosen steps with its release 0.2.5.
namespace podsim {

// What MaxText or JAX would stop at. `block` is the model's `decoder_block`.
std::vector<Objection> refusals_of(const TransformerStep& step, const std::string& block);

// Those, and the settings that MaxText lacks, so that it would run another step.
std::vector<Objection> objections_to(const TransformerStep& step, const std::string& block, const Pod& pod);

// Gives each field that the workload leaves open the only value that MaxText has for it.
void settle_for_maxtext(TransformerWorkload& work, const Architecture& model, const std::string& block);

// Warns if MaxText would remat several of the step's layers together, which needs more memory than is predicted.
void warn_of_remat_layers(const TransformerStep& step, Notices& notices);

// Whether only the later release runs the step as it is priced.
bool needs_later_maxtext(const TransformerStep& step, const std::string& block);

}  // namespace podsim
