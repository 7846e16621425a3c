#pragma once

#include <string>
#include <utility>
#include <vector>

#include "analysis/storage/outputs.h"

namespace podsim {

// A set of files that podsim names, in a folder that may hold the user's files too. The folder's hidden file
// `.podsim-<kind>` has their fingerprints, by which the next set of that kind knows what it may replace and remove.
struct FileSet {
  std::string kind;
  std::vector<std::pair<std::string, Spool>> files;
  std::vector<std::string> to_come;  // Names that a later set will have, so they must be free already.
};

// Creates the folder, and commits `outputs` together with the set.
void write_folder(const std::filesystem::path& folder, FileSet set, Outputs outputs);

}  // namespace podsim
