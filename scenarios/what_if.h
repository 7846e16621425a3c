#pragma once

#include "analysis/report/report.pb.h"
#include "scenarios/experiment.h"
#include "scenarios/scenario_file.h"

namespace podsim {

// Simulates again with the MXU, HBM, ICI and DCN doubled, one at a time. `summary` is that of the scenario as it
// stands.
WhatIf ask_what_if(const ScenarioFile& file, const Summary& summary, const Progress& progress);

}  // namespace podsim
