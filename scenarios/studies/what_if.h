#pragma once

#include "analysis/report/report.pb.h"
#include "scenarios/run/simulation.h"

namespace podsim {

// Simulates again with the MXU, HBM, ICI and DCN doubled in turn. `chip` and `summary` are those of the scenario as it
// stands.
WhatIf ask_what_if(const ScenarioDraft& draft, const Summary& summary, const Progress& progress);

}  // namespace podsim
