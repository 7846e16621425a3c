#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "analysis/storage/hdf5_reader.h"
#include "analysis/storage/outputs.h"

namespace podsim {

// Writes the summary, and a long-format table for each set of arrays with equal dimensions. Returns the files' names.
std::vector<std::string> export_csv(const Hdf5Reader& file, const std::filesystem::path& folder, Outputs outputs);

}  // namespace podsim
