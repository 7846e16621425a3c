#pragma once

#include "models/pod/pod.h"
#include "scenarios/program_file.h"
#include "scenarios/scenario.pb.h"

namespace podsim {

// Reads the workload's files, and lowers it to a program. It may fill in defaults of the scenario, such as its mesh.
// `document` is the scenario's; errors name fields of that.
SourcedProgram lower_workload(Scenario& scenario, const Document& document, const Pod& pod, InputFiles& files);

// The field that holds the workload, such as "workload.hlo".
std::string workload_field(const Workload& workload);

// Turns an error that names an op of the lowered program into one that names what the user wrote.
void blame_workload(InputError& error, const Workload& workload, const SourcedProgram& lowered);

}  // namespace podsim
