#pragma once

#include "analysis/report/report.pb.h"
#include "scenarios/run/simulation.h"

namespace podsim {

// Refuses a workload that has no such rates, and lets all the runs share their input files.
void prepare_for_what_if(ScenarioDraft& draft);

// Simulates again with the MXU, HBM, ICI and DCN doubled in turn. `summary` is that of the unchanged scenario.
WhatIf ask_what_if(const ScenarioDraft& draft, const Summary& summary, const Progress& progress);

}  // namespace podsim
