#pragma once

#include <filesystem>

#include "analysis/report/report.pb.h"

namespace podsim {

// Compares the files of two runs, and lists the fields and the input files in which their scenarios differ.
Diff diff_runs(const std::filesystem::path& path_a, const std::filesystem::path& path_b);

}  // namespace podsim
