#pragma once

#include "analysis/report/report.pb.h"
#include "analysis/storage/hdf5_reader.h"

namespace podsim {

// Lists the fields, and the input files, in which the scenarios of two runs differ.
void list_scenario_changes(const Hdf5Reader& a, const Hdf5Reader& b, Diff& diff);

}  // namespace podsim
