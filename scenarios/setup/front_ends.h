#pragma once

#include "scenarios/input/program_file.h"
#include "scenarios/run/experiment.h"

namespace podsim {

// Reads the workload's files, and lowers it to a program. It may fill in defaults of the scenario, such as its mesh.
// Errors name fields of the scenario.
SourcedProgram lower_workload(const Setting& setting);

// Turns an error that names an op of the lowered program into one that names what the user wrote.
void blame_workload(InputError& error, const Workload& workload, const SourcedProgram& lowered);

}  // namespace podsim
